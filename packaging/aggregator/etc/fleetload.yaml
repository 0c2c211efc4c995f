# Settings of fleetload.service. Restart it after a change.
# The keys are the flags in fleetload-serve(1).

# Agents, sources and clients are taken from the network, over TLS and with a token.
listen: ":9470"
http: ":9471"

# The name that tokens carry, by default this machine's. Set it before making
# any. With a DNS name of its own, the aggregator can move without new tokens.
#advertise: fleet.example.org

# A certificate for browsers and stock clients. The user fleetload must be able to read both files.
#tls-cert: /etc/fleetload/cert.pem
#tls-key: /etc/fleetload/key.pem

#keep-raw: 30d
#keep-minutes: 180d
#keep-hours: 0                # For ever.
#min-free: 1GiB
