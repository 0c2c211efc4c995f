// The parts of the operations' results that the page reads. The Go types in ../api are the source.
declare namespace api {
  type Vector = Record<string, number | undefined>;
  type Measures = Record<string, number | null | undefined>;
  interface Dates {
    from: string;
    to: string;
  }

  interface Status {
    version: string;
    accepting: boolean;
    reason?: string;
    nodes: number;
    nodes_silent: number;
    nodes_simulated?: number;
    gpus: number;
    gpus_busy: number;
    gpus_held_idle: number;
    gpus_free: number;
    allocations_running: number;
    allocations_pending: number;
    load: Measures;
    problem_count: number;
    problems: string[];
  }
  interface Node {
    name: string;
    status: string;
    scheduler_state?: string;
    scheduler_reason?: string;
    partitions?: string[];
    last_seen?: string;
    load: Measures;
    gpus: number;
    capacity: Vector;
    labels?: Record<string, string>;
    problems?: string[];
  }
  interface Holder {
    job: string;
    cluster?: string;
    queue: string;
    user: string | null;
  }
  type Activity = "busy" | "held-idle" | "free" | "unavailable" | "unknown";
  interface GPU {
    node: string;
    uuid: string;
    index: number | null;
    model?: string;
    activity: Activity;
    holders: Holder[];
    utilization: number | null;
    memory_used_bytes: number | null;
    memory_total_bytes: number | null;
    power_watts: number | null;
    temperature_celsius: number | null;
  }
  interface Grid {
    total: number;
    rows: { node: Node; gpus: GPU[] }[];
  }
  interface GridHistory {
    gpus: { node: string; uuid: string; utilization: (number | null)[] }[];
  }
  interface Point {
    time: string;
    load?: Measures;
    use?: Measures;
    peak?: Measures;
  }
  interface Queue {
    queue: string;
    allocated: Vector;
    pending: Vector;
    reserved: Vector;
    available: Vector | null;
    guaranteed?: Vector;
    limit?: Vector;
    jobs: { running: number; pending: number };
    active_users: number;
  }
  interface QueuePoint extends Dates {
    queue: string;
    allocated: Vector;
    pending: Vector;
    used: Vector | null;
  }
  interface Job extends Holder {
    task?: string;
    name?: string;
    unclaimed?: boolean;
    partition?: string;
    pipeline?: string;
    state: string;
    reason?: string;
    nodes: string[];
    submitted?: string;
    started?: string;
    ended?: string;
    resources: Vector | null;
    used: Vector | null;
    peak_memory_bytes: number | null;
    peak_gpu_memory_bytes: number | null;
    oom_kills: number | null;
    skyline?: (Dates & { resources: Vector; used: Vector | null })[];
  }
  interface Usage {
    team?: string;
    cluster?: string;
    queue?: string;
    user?: string;
    partition?: string;
    pipeline?: string;
    allocated_seconds: Measures;
    used_seconds: Measures;
    observed_seconds: Measures;
    unused_seconds: Measures;
    mean_wait_seconds: number | null;
    cost: number | null;
    unpriced_seconds?: Measures;
  }
  interface FleetUsage extends Dates {
    busy_seconds: number;
    held_idle_seconds: number;
    free_seconds: number;
    unavailable_seconds: number;
    not_observed_seconds: number;
  }
  interface IdleStretch extends Holder {
    node: string;
    gpu: number | null;
    start: string;
    end: string;
    ongoing: boolean;
    gpu_seconds: number;
  }
  interface Layout {
    nodes: number;
    flavor: string;
    price: number | null;
  }
  interface Advice {
    pool: string;
    kind: string;
    status: string;
    summary: string;
    bottleneck: string | null;
    peak: Measures;
    ideal: Measures;
    current: Layout;
    target: Layout | null;
    assumptions?: string[];
    batch?: { allocated: Measures; waiting_jobs: number };
  }
  interface Request {
    nodes: number;
    resources: Vector | null;
    time_limit_seconds: number | null;
  }
  interface Pipeline {
    pipeline: string;
    cluster?: string;
    user?: string;
    queue: string;
    runs: number;
    last_run: string;
    period_seconds: number | null;
    next_run: string | null;
    asked: Request;
    request: (Request & { sbatch: string; kubernetes: string }) | null;
    backtest: { runs: number; fitted: number; saved_seconds: Vector | null } | null;
    confidence: string;
    notes: string[];
  }
  interface SkylineStep {
    from_seconds: number;
    to_seconds: number;
    resources: Vector | null;
  }
  interface Run {
    run: string;
    job: string;
    outcome: string;
    counts: boolean;
    started: string;
    duration_seconds: number | null;
    mean: Vector | null;
    peak: Vector | null;
    held?: SkylineStep[];
    used?: SkylineStep[];
  }
  interface Estimate extends Pipeline {
    plan: { runs: number; skyline: SkylineStep[] } | null;
    history: Run[] | null;
  }

  interface Results {
    status: Status;
    grid: Grid;
    "grid/history": GridHistory;
    history: Point[];
    queues: Queue[];
    "queues/history": QueuePoint[];
    jobs: Job[];
    usage: Usage[];
    "usage/fleet": FleetUsage[];
    idle: IdleStretch[];
    "settings/unmatched": string[];
    advise: Advice[];
    pipelines: Pipeline[];
    estimate: Estimate;
  }
}
