apiVersion: v1
kind: Namespace
metadata:
  name: fleetload
  labels:
    # The agent shares its node's processes and mounts. The other pods meet the restricted standard.
    pod-security.kubernetes.io/enforce: privileged
