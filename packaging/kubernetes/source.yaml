apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetload-source
  namespace: fleetload
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetload-source
rules:
  - apiGroups: [""]
    resources: [pods, nodes, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceslices]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, localqueues]
    verbs: [list]
  - apiGroups: [""] # Its UID names the cluster.
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetload-source
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetload-source}
subjects:
  - {kind: ServiceAccount, name: fleetload-source, namespace: fleetload}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetload-source
  namespace: fleetload
spec:
  replicas: 1
  strategy: {type: Recreate} # One source speaks for a cluster at a time.
  selector:
    matchLabels: {app.kubernetes.io/name: fleetload-source}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetload-source}
    spec:
      serviceAccountName: fleetload-source
      enableServiceLinks: false # They would be named FLEETLOAD_*, as settings are.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: source
          image: fleetload
          command: [fleetload, source, kubernetes, --in-cluster, --token-file=/run/fleetload/token]
          resources:
            requests: {cpu: 50m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: token, mountPath: /run/fleetload, readOnly: true}
      volumes:
        - {name: token, secret: {secretName: fleetload-source, defaultMode: 0440}}
