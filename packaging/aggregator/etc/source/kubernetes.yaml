# Settings of fleetload-source@kubernetes.service. Restart it after a change.
# The keys are the flags of `fleetload source kubernetes`. Its token goes in kubernetes.token, beside this file.

#interval: 30s
