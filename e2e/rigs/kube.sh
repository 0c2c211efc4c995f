#!/usr/bin/env bash
# A Kubernetes control plane from conda-forge, on 127.0.0.1, with RBAC and no kubelet.
# It runs no pod, so it needs neither root nor a box.
#
#   kube.sh prepare DIR       install the programs, and write keys and DIR/kubeconfig
#   kube.sh PROGRAM DIR ARG...  become etcd, kube-apiserver, kube-scheduler, kube-controller-manager or kubectl
#
# TOOLS is where to install. API_PORT, STORE_PORT and PEER_PORT must be free.
source "$(dirname "$0")/box.sh"

VERSION=1.34
(($# >= 2)) || die "usage: prepare DIR | PROGRAM DIR [ARG...]"
PROGRAM=$1 DIR=$2 PREFIX=$TOOLS/kubernetes-$VERSION
API=https://127.0.0.1:$API_PORT ETCD=http://127.0.0.1:$STORE_PORT PEER=http://127.0.0.1:$PEER_PORT
shift 2

prepare() {
  command -v openssl >/dev/null || install_packages openssl
  [ -x "$PREFIX/bin/kube-apiserver" ] ||
    micromamba create -y -q -p "$PREFIX" --override-channels -c conda-forge "kubernetes-server=$VERSION" kubernetes-client etcd
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=rig \
    -addext subjectAltName=IP:127.0.0.1 -keyout "$DIR/tls.key" -out "$DIR/tls.crt"
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$DIR/tokens.csv"
  cat >"$DIR/kubeconfig" <<END
current-context: admin
clusters: [{name: rig, cluster: {server: "$API", certificate-authority: "$DIR/tls.crt"}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: admin, context: {cluster: rig, user: admin}}]
END
}

client=(--kubeconfig "$DIR/kubeconfig")
alone=(--leader-elect=false --secure-port 0)
case $PROGRAM in
  prepare) prepare; exit ;;
  etcd)
    flags=(--data-dir "$DIR/etcd" --unsafe-no-fsync --listen-client-urls "$ETCD" --advertise-client-urls "$ETCD"
      --listen-peer-urls "$PEER" --initial-advertise-peer-urls "$PEER" --initial-cluster "default=$PEER") ;;
  kube-apiserver) # Nothing would take the taint off a new node.
    flags=(--etcd-servers "$ETCD" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$API_PORT"
      --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/24 --disable-admission-plugins TaintNodesByCondition
      --tls-cert-file "$DIR/tls.crt" --tls-private-key-file "$DIR/tls.key" --token-auth-file "$DIR/tokens.csv" --authorization-mode RBAC
      --service-account-issuer "$API" --service-account-key-file "$DIR/tls.crt" --service-account-signing-key-file "$DIR/tls.key") ;;
  kube-scheduler) flags=("${client[@]}" "${alone[@]}" --authentication-skip-lookup) ;;
  kube-controller-manager) # The controller of nodes would evict every pod, for want of heartbeats.
    flags=("${client[@]}" "${alone[@]}" --authentication-skip-lookup
      --controllers serviceaccount,job,deployment,replicaset,statefulset,daemonset,resourcequota) ;;
  kubectl) flags=("${client[@]}" --cache-dir "$DIR/cache") ;;
  *) die "no program $PROGRAM" ;;
esac
# If the tests run in a pod, these would lead to its cluster.
unset KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT KUBECONFIG
exec setpriv --pdeathsig KILL "$PREFIX/bin/$PROGRAM" "${flags[@]}" "$@"
