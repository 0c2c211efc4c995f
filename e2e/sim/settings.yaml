# The aggregator's settings for the simulated site. Every name and price is made up.
teams:
  - {name: sim-language, queues: [research.language, research.speech]}
  - {name: sim-vision, queues: [research.vision]}
  - {name: sim-platform, queues: [production]}
  - {name: sim-school, queues: [teaching]}
prices:
  - {resource: gpu, per_hour: 2.10}
  - {resource: cpu, per_hour: 0.02}
flavors:
  - {name: sim-8gpu, cpu: 56, memory: 448Gi, gpu: 8, gpu_memory: 80Gi, remote_disk: true, price: 18}
pools:
  - {name: training, select: {role: training}, kind: batch, nodes: {min: 8, max: 10000}, flavors: [sim-8gpu]}
  - {name: pipelines, select: {role: pipelines}, kind: batch, flavors: [sim-8gpu]}
  - {name: chat, select: {role: chat}, kind: stateless, nodes: {min: 2, max: 10000}, flavors: [sim-8gpu]}
  - {name: embedding, select: {role: embedding}, kind: stateless, nodes: {min: 2, max: 10000}, flavors: [sim-8gpu]}
