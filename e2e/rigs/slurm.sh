#!/usr/bin/env bash
# Debian's Slurm in a box: one node, with slurmctld, slurmd, slurmdbd, MariaDB and
# munge. Its four GPUs are device files without hardware. See box.sh for the commands.
source "$(dirname "$0")/box.sh"

PACKAGES=(slurmctld slurmd slurmdbd slurm-client munge mariadb-server)

configure() {
  mkdir -p /run/{slurm/state,slurm/spool,gpu,jobs}
  chmod 1777 /run/jobs
  cat >"$SLURM_CONF" <<CONF
ClusterName=rig
SlurmctldHost=node1(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/spool
SlurmctldLogFile=$DIR/slurmctld.log
SlurmdLogFile=$DIR/slurmd.log
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ReturnToService=2
KillWait=2
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
JobAcctGatherType=jobacct_gather/cgroup
JobAcctGatherFrequency=task=1
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=128
SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
PriorityType=priority/multifactor
PriorityWeightQOS=1000
PreemptType=preempt/qos
PreemptMode=REQUEUE
GresTypes=gpu
Licenses=matlab:5
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStorageEnforce=associations,limits,qos
AccountingStorageTRES=gres/gpu,gres/gpu:a100,license/matlab
NodeName=node1 NodeAddr=127.0.0.1 CPUs=8 RealMemory=2048 Gres=gpu:a100:4
PartitionName=main Nodes=node1 Default=YES MaxTime=1-0
CONF
  echo 'Name=gpu Type=a100 File=/run/gpu/nvidia[0-3]' >/run/slurm/gres.conf
  for i in 0 1 2 3; do mknod -m 666 /run/gpu/nvidia$i c 240 $i; done # Major 240 is for local use.
  printf '%s\n' CgroupPlugin=cgroup/v1 CgroupAutomount=no Constrain{RAMSpace,SwapSpace,Devices}=yes >/run/slurm/cgroup.conf
  printf '%s\n' DbdHost=node1 DbdAddr=127.0.0.1 SlurmUser=root PidFile=/run/slurmdbd.pid "LogFile=$DIR/slurmdbd.log" \
    StorageType=accounting_storage/mysql StorageHost=127.0.0.1 StorageUser=root >/run/slurm/slurmdbd.conf
  chmod 600 /run/slurm/slurmdbd.conf
}

add_users() {
  printf '%s\n' alice:x:42001:42001::/run/jobs:/bin/sh bob:x:42002:42002::/run/jobs:/bin/sh | cat /etc/passwd - >/run/passwd
  printf '%s\n' alice:x:42001: bob:x:42002: | cat /etc/group - >/run/group
  mount --bind /run/passwd /etc/passwd
  mount --bind /run/group /etc/group
}

start_database() {
  local options=(--no-defaults --user=root --datadir=/run/mysqld/data --innodb-log-file-size=16M --innodb-flush-log-at-trx-commit=0)
  mkdir /run/mysqld
  mariadb-install-db "${options[@]}" --skip-test-db --auth-root-authentication-method=normal 2>"$DIR/mariadb.log"
  mariadbd "${options[@]}" --bind-address=127.0.0.1 --innodb-lock-wait-timeout=900 2>"$DIR/mariadb.log" &
  await 90 mariadb-admin --no-defaults ping
}

start() {
  exec >/dev/null # sacctmgr recites each change.
  configure
  add_users
  ip addr add 127.0.0.2/8 dev lo # Slurm resolves with AI_ADDRCONFIG, which wants an address other than 127.0.0.1.
  mkdir /run/munge
  (umask 077 && head -c 128 /dev/urandom >/run/munge/key)
  munged --force --key-file=/run/munge/key --log-file="$DIR/munged.log" --seed-file=/run/munge/seed
  start_database
  slurmdbd
  await 90 sacctmgr list cluster
  sacctmgr -i add cluster rig
  sacctmgr -i add qos low Priority=1
  sacctmgr -i add qos high Priority=100 Preempt=low
  sacctmgr -i add account science
  sacctmgr -i add account physics,biology Parent=science QOS=normal,low,high DefaultQOS=normal
  sacctmgr -i add user alice Account=physics
  sacctmgr -i add user bob Account=biology
  slurmctld
  await 60 sh -c 'sacctmgr -nP show tres | grep "^gres|gpu|"' # The database learns of GPUs from the controller.
  sacctmgr -i modify account biology set GrpTRES=gres/gpu=2
  slurmd
  await 60 sh -c 'sinfo -ho %t | grep -x idle'
}

# The developer's own settings must not lead to another cluster, or change a job.
unset SLURM_CLUSTERS SLURM_CONF_SERVER "${!SBATCH_@}"
export SLURM_CONF=/run/slurm/slurm.conf

rig_main "$@"
