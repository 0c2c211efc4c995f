# Settings of fleetload-source@slurm.service. Restart it after a change.
# The keys are the flags of `fleetload source slurm`. Its token goes in slurm.token, beside this file.

#interval: 30s
