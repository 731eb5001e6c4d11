#!/usr/bin/env bash
# A throwaway single-node SLURM with fake GPUs, for testing a workflow's SLURM profile.
#
#   local-slurm.sh start STATE_DIR && . STATE_DIR/env.sh
#   local-slurm.sh stop  STATE_DIR
#
# Run as root, on a disposable machine, with Debian's slurmctld slurmd slurm-client munge iproute2.
# Settings (environment): GPUS=4 CPUS=8 MEM_MB=64000 PORT=16817 (uses PORT to PORT+2, on loopback),
# MORE_CONF (lines for slurm.conf), and ACCOUNTING=0. That needs slurmdbd, mariadb-server-core and
# mariadb-client-core, and adds the account lab.
# Partitions: cpu (default) and gpu. GPU model: fake.
# Configuration, keys and logs all live under STATE_DIR.
set -euo pipefail

die() { echo "local-slurm: $*" >&2; exit 1; }
[[ $# -eq 2 && $1 =~ ^(start|stop)$ ]] || die "usage: $0 start|stop STATE_DIR"
[[ $EUID -eq 0 ]] || die "must run as root"
S=$(realpath -m "$2")
[[ $S =~ ^[A-Za-z0-9_./-]{1,80}$ ]] || die "STATE_DIR must be a short path without spaces (it holds unix sockets)"
: "${ACCOUNTING:=0}" "${GPUS:=4}" "${CPUS:=8}" "${MEM_MB:=64000}" "${PORT:=16817}"
export SLURM_CONF=$S/etc/slurm.conf PATH=$PATH:/usr/sbin
DAEMONS=(slurmd slurmctld slurmdbd mariadbd munged) # in shutdown order

# Print a daemon's pid, only if that pid still is the process started for this STATE_DIR.
pid_of() {
    local pid born
    [[ -f $S/run/$1.id ]] && read -r pid born <"$S/run/$1.id" &&
        [[ $(awk '$3 != "Z" {print $22}' "/proc/$pid/stat" 2>/dev/null) == "$born" ]] && echo "$pid"
}

launch() {
    setsid "$@" </dev/null >>"$S/log/$1.out" 2>&1 &
    echo "$! $(awk '{print $22}' "/proc/$!/stat")" >"$S/run/$1.id"
}

await() { # await DAEMON COMMAND...: poll until COMMAND succeeds
    local name=$1 deadline=$((SECONDS + 60))
    shift
    until "$@" >/dev/null 2>&1; do
        pid_of "$name" >/dev/null && ((SECONDS < deadline)) || die "$name did not come up; see $S/log"
        sleep 0.2
    done
}

listening() { [[ -n $(ss -Hltn "sport = :$1") ]]; }
node_idle() { [[ $(sinfo -h -p cpu -o %t) == idle ]]; }

stop() {
    local name pid
    if pid_of slurmctld >/dev/null && pid_of slurmd >/dev/null; then
        squeue -h -o %F | sort -u | xargs -r scancel || true
        for _ in {1..40}; do [[ -z $(squeue -h) ]] && break; sleep 0.5; done
    fi
    for name in "${DAEMONS[@]}"; do
        if pid=$(pid_of "$name"); then
            kill "$pid"
            for _ in {1..100}; do pid_of "$name" >/dev/null || break; sleep 0.2; done
            if pid_of "$name" >/dev/null; then kill -KILL "$pid"; fi
        fi
        rm -f "$S/run/$name.id"
    done
}

start_accounting() {
    local db=(--no-defaults --datadir="$S/db" --user=root --innodb-log-file-size=16M)
    [[ -d $S/db/mysql ]] || mariadb-install-db "${db[@]}" --skip-test-db >"$S/log/install-db.out" 2>&1
    launch mariadbd "${db[@]}" --skip-networking --socket="$S/run/db.sock" --pid-file="$S/run/db.pid"
    await mariadbd mariadb --no-defaults -S "$S/run/db.sock" -e 'select 1'
    install -m 600 /dev/stdin "$S/etc/slurmdbd.conf" <<CONF
AuthInfo=socket=$S/run/munge.sock
CommunicationParameters=NoInAddrAny
DbdHost=localhost
DbdPort=$((PORT + 2))
SlurmUser=root
PidFile=$S/run/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=root
CONF
    cat >>"$SLURM_CONF" <<CONF
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=localhost
AccountingStoragePort=$((PORT + 2))
AccountingStoragePass=$S/run/munge.sock
AccountingStorageTRES=gres/gpu
CONF
    MYSQL_UNIX_PORT=$S/run/db.sock launch slurmdbd -D
    await slurmdbd listening $((PORT + 2))
    if [[ -z $(sacctmgr -nP list account lab) ]]; then
        sacctmgr -iQ add cluster local
        sacctmgr -iQ add account lab
        sacctmgr -iQ add user root account=lab
    fi >>"$S/log/sacctmgr.out"
}

start() {
    local name i host
    host=$(hostname -s)
    for name in "${DAEMONS[@]}"; do
        if pid_of "$name" >/dev/null; then die "already running in $S"; fi
    done
    for i in 0 1 2; do
        if listening $((PORT + i)); then die "port $((PORT + i)) is taken; set PORT"; fi
    done
    # (No)InAddrAny makes the daemons bind to whatever the host name resolves to.
    [[ $(getent ahostsv4 "$(hostname)") == 127.* ]] || die "the host name must resolve to a loopback address"
    mkdir -p "$S"/{dev,etc,log,run,spool,state}
    trap stop EXIT # undo a half-finished start

    for ((i = 0; i < GPUS; i++)); do
        [[ -e $S/dev/gpu$i ]] || mknod "$S/dev/gpu$i" c 1 3 # copies of /dev/null
        echo "Name=gpu Type=fake File=$S/dev/gpu$i"
    done >"$S/etc/gres.conf"
    cat >"$SLURM_CONF" <<CONF
ClusterName=local
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$PORT
SlurmdPort=$((PORT + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$S/run/munge.sock
StateSaveLocation=$S/state
SlurmdSpoolDir=$S/spool
SlurmctldPidFile=$S/run/slurmctld.pid
SlurmdPidFile=$S/run/slurmd.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/linux
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=500
GresTypes=gpu
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
KillWait=10
MinJobAge=3600
NodeName=$host NodeAddr=127.0.0.1 CPUs=$CPUS RealMemory=$MEM_MB Gres=gpu:fake:$GPUS
PartitionName=cpu Nodes=$host Default=YES
PartitionName=gpu Nodes=$host
${MORE_CONF:-}
CONF
    printf 'export SLURM_CONF=%s\n' "$SLURM_CONF" >"$S/env.sh"

    [[ -f $S/etc/munge.key ]] || mungekey --create --keyfile="$S/etc/munge.key"
    launch munged --foreground --socket="$S/run/munge.sock" --key-file="$S/etc/munge.key" \
        --pid-file="$S/run/munged.pid" --seed-file="$S/run/munged.seed"
    await munged munge -n -S "$S/run/munge.sock"
    if [[ $ACCOUNTING == 1 ]]; then start_accounting; fi
    launch slurmctld -D
    await slurmctld listening "$PORT"
    launch slurmd -D
    await slurmd node_idle
    trap - EXIT
    echo "SLURM is up after ${SECONDS}s. Now: . $S/env.sh"
}

"$1"
