# Settings of fleetload-source@yarn.service. Restart it after a change.
# The keys are the flags of `fleetload source yarn`. Its token goes in yarn.token, beside this file.

#interval: 30s
