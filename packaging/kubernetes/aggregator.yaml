apiVersion: v1
kind: Service
metadata:
  name: fleetload
  namespace: fleetload
spec:
  selector: {app.kubernetes.io/name: fleetload}
  ports:
    - {name: nats, port: 9470}
    - {name: https, port: 9471}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fleetload
  namespace: fleetload
spec:
  replicas: 1 # A second would be another aggregator, with data and tokens of its own.
  serviceName: fleetload
  selector:
    matchLabels: {app.kubernetes.io/name: fleetload}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetload}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would be named FLEETLOAD_*, as settings are.
      terminationGracePeriodSeconds: 120 # It flushes as it stops.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: aggregator
          image: fleetload
          command: [fleetload, serve, "--listen=:9470", "--http=:9471", --advertise=fleetload.fleetload.svc]
          ports:
            - {name: nats, containerPort: 9470}
            - {name: https, containerPort: 9471}
          # There is no liveness probe, because the replay after a crash takes as long as it takes.
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/fleetload}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
