package sizing

import (
	"cmp"
	"time"
)

// rates are per second.
type rates struct{ requests, writes float64 }

func (r rates) plus(times float64, other rates) rates {
	return rates{r.requests + times*other.requests, r.writes + times*other.writes}
}

// requestShare returns the share of compute that requests take. With no traffic
// to go by, there are taken to be as many as writes.
func (r rates) requestShare(requestCost float64) float64 {
	if r == (rates{}) {
		r = rates{1, 1}
	}
	return requestCost * r.requests / (requestCost*r.requests + r.writes)
}

type trafficPoint struct {
	time int64
	rates
}

// traffic is what a pool's series of rates says of it.
type traffic struct {
	rates             // The mean over the window.
	ofHighest float64 // Those requests, as a share of the most ever seen.
	growth    float64 // Their fastest rise per minute, relative to the mean.
}

const (
	// A rise counts as growth only if it is this large and lasts this long.
	leastRise     = 1.3
	leastRiseTime = 5 * minute
	// What is assumed of traffic that is too new or too slight to tell.
	assumedGrowth    = 0.1
	assumedOfHighest = 0.5
)

func trafficOf(series []trafficPoint, from int64) traffic {
	t := traffic{ofHighest: assumedOfHighest, growth: assumedGrowth}
	if len(series) == 0 {
		return t
	}
	var sum rates
	var count, highest float64
	for _, p := range series {
		if highest = max(highest, p.requests); p.time >= from {
			sum, count = sum.plus(1, p.rates), count+1
		}
	}
	t.rates = rates{}.plus(1/max(count, 1), sum)
	if highest == 0 {
		t.ofHighest = 1
	} else if count > 0 {
		t.ofHighest = t.requests / highest
	}

	switch slope := steepestRise(series, highest); {
	case slope > 0 && t.requests > 0:
		t.growth = slope * float64(minute) / t.requests
	case slope == 0 && series[len(series)-1].time-series[0].time >= 24*hour:
		t.growth = 0
	}
	return t
}

// steepestRise is in requests per second, per millisecond.
func steepestRise(series []trafficPoint, highest float64) (steepest float64) {
	for i, from := range series {
		for _, to := range series[i+1:] {
			took := float64(to.time - from.time)
			if highest-from.requests <= steepest*took {
				break
			}
			if took >= float64(leastRiseTime) && to.requests >= leastRise*from.requests {
				steepest = max(steepest, (to.requests-from.requests)/took)
			}
		}
	}
	return steepest
}

// damp fades a headroom out where there are too few requests to trust it.
func (t traffic) damp(headroom float64, p Policy) float64 {
	return 1 + (headroom-1)*min(1, t.requests/p.ConfidentRate)
}

// growthHeadroom covers what traffic can add while the pool is being changed.
func (t traffic) growthHeadroom(scaling time.Duration, p Policy) float64 {
	headroom := 1 + t.growth*float64(scaling/time.Minute)
	if t.ofHighest > 0 {
		headroom = min(headroom, 1/t.ofHighest+0.1)
	}
	return t.damp(headroom, p)
}

// failoverHeadroom covers what the loss of a peer can add.
func (t traffic) failoverHeadroom(f Failover, scaling time.Duration, p Policy) float64 {
	const unknownShares = 2
	switch {
	case scaling < p.FailoverDeadline:
		return 1
	case f.WorstShare == 0:
		return t.damp(unknownShares, p)
	default: // With no share now, the quotient is infinite and the cap stands.
		return t.damp(min(f.WorstShare/f.Share, cmp.Or(p.FailoverHeadroom, 1/f.WorstShare)), p)
	}
}
