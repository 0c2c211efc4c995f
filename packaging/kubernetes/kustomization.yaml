# kubectl apply -k packaging/kubernetes, as docs/kubernetes.md describes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - aggregator.yaml
  - agent.yaml
  - source.yaml
images:
  - name: fleetload
    newName: localhost/fleetload # Where you pushed the image of packaging/Containerfile.
    newTag: latest
