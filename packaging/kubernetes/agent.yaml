apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: fleetload-agent
  namespace: fleetload
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: fleetload-agent}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetload-agent}
    spec:
      # runtimeClassName: nvidia # Where NVIDIA's runtime is not the default. Without it no GPU is seen.
      hostPID: true # NVML names processes by the node's ids.
      automountServiceAccountToken: false
      enableServiceLinks: false # They would be named FLEETLOAD_*, as settings are.
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      securityContext:
        runAsUser: 0 # The kubelet's socket is root's.
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: fleetload
          command: [fleetload-agent, run]
          # As variables, the settings also reach `fleetload-agent doctor` and `release` under kubectl exec.
          env:
            - {name: FLEETLOAD_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: FLEETLOAD_ROOT, value: /host}
            - {name: FLEETLOAD_TOKEN_FILE, value: /run/fleetload/token}
            - {name: FLEETLOAD_STATE_DIR, value: /var/lib/fleetload-agent}
            # NVML for every GPU, without taking one from the scheduler.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The whole tree, since the kubelet makes its socket anew whenever it starts.
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: state, mountPath: /var/lib/fleetload-agent}
            - {name: token, mountPath: /run/fleetload, readOnly: true}
      volumes:
        - {name: host, hostPath: {path: /, type: Directory}}
        # The spool outlives the pod, so an upgrade loses no snapshot.
        - {name: state, hostPath: {path: /var/lib/fleetload-agent, type: DirectoryOrCreate}}
        - {name: token, secret: {secretName: fleetload-agent, defaultMode: 0400}}
