# Settings of fleetload-agent.service. Restart it after a change.
# The keys are the flags in fleetload-agent-run(1). None is needed.

#name: node1                  # By default the token's node, or else the host name.
#interval: 10s
#labels: {type: h100, cluster: north}
#spool-size: 256MiB

# Where the aggregator is, if it has moved since the token was made.
#aggregator: fleet.example.org:9470
