package sizing

// Traffic is what a pool tells its peers, and part of the numbers behind its advice.
type Traffic struct {
	Requests         float64 `json:"requests_per_second"`
	Writes           float64 `json:"writes_per_second"`
	GrowthHeadroom   float64 `json:"growth_headroom"`
	FailoverHeadroom float64 `json:"failover_headroom"`
	CPUPerRequest    float64 `json:"cpu_seconds_per_request"`
	GPUPerRequest    float64 `json:"gpu_seconds_per_request"`
}

// Failover is a pool's place among those that take over each other's traffic.
type Failover struct {
	Share, WorstShare float64  // Of their requests: now, and with its busiest peer lost. Both 0 if unknown.
	Busiest           *Traffic // That peer's, if all have reported.
}

// Alone is the place of a pool that has no peers.
var Alone = Failover{Share: 1, WorstShare: 1}

// FailoverOf returns the place of one pool in a group. The traffic of a pool
// that reports none is nil.
func FailoverOf(own int, group []*Traffic) Failover {
	if len(group) == 1 {
		return Alone
	}
	var f Failover
	var total float64
	for i, t := range group {
		if t == nil {
			return Failover{}
		}
		if total += t.Requests; i != own && (f.Busiest == nil || t.Requests > f.Busiest.Requests) {
			f.Busiest = t
		}
	}
	if total > 0 {
		f.Share = group[own].Requests / total
		f.WorstShare = f.Share + f.Busiest.Requests/float64(len(group)-1)/total
	}
	return f
}
