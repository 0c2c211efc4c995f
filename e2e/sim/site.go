package sim

import "time"

// The partitions. Each node is in one, which is also its label "role".
const (
	training  = "training"
	pipelines = "pipelines"
	chat      = "chat"
	embedding = "embedding"
)

// partitionOf divides every two dozen nodes in the same way.
func partitionOf(node int) string {
	switch i := node % 24; {
	case i < 14:
		return training
	case i < 17:
		return pipelines
	case i < 20:
		return chat
	default:
		return embedding
	}
}

// queue is a leaf of the tree. Its shares are of all the GPUs.
type queue struct {
	path              string
	firstUser         int // It has four.
	guaranteed, limit float64
	demand            float64 // What its users ask for at the busiest time of day.
	habits            []habit

	held, wanted int // GPUs.
}

// habit is a kind of job that users submit by hand.
type habit struct {
	name   string
	gpus   int
	length time.Duration // On average.
	phases []effort
}

var (
	preparing = effort{0.8, 0.3, 0.15, 0.1}
	learning  = effort{0.4, 0.55, 0.9, 0.8}
	scoring   = effort{0.3, 0.4, 0.55, 0.45}
	forgotten = effort{0.01, 0.1, 0, 0.3}

	pretrain = habit{"pretrain", 8, 9 * time.Hour, []effort{learning, learning, learning, scoring, learning, learning}}
	finetune = habit{"finetune", 4, 3 * time.Hour, []effort{preparing, learning, learning, learning, learning, scoring}}
	sweep    = habit{"sweep", 2, 80 * time.Minute, []effort{learning, scoring, learning, scoring}}
	evaluate = habit{"evaluate", 1, 40 * time.Minute, []effort{preparing, scoring, scoring}}
	notebook = habit{"notebook", 2, 7 * time.Hour, []effort{scoring, forgotten, forgotten, preparing, forgotten, forgotten, forgotten}}
)

const (
	pipelineQueue = "root.production.pipelines"
	servingQueue  = "root.production.serving"
)

func newQueues() []*queue {
	return []*queue{
		{path: "root.research.language", guaranteed: 0.17, limit: 0.25, demand: 0.38, habits: []habit{pretrain, finetune, finetune, sweep, notebook}},
		{path: "root.research.vision", firstUser: 4, guaranteed: 0.12, limit: 0.21, demand: 0.19, habits: []habit{finetune, finetune, sweep, evaluate, notebook}},
		{path: "root.research.speech", firstUser: 8, guaranteed: 0.04, limit: 0.125, demand: 0.07, habits: []habit{finetune, sweep, evaluate}},
		{path: "root.teaching", firstUser: 12, limit: 0.042, demand: 0.07, habits: []habit{notebook, notebook, evaluate}},
		{path: pipelineQueue, firstUser: 16, guaranteed: 0.08, limit: 0.125},
		{path: servingQueue, firstUser: 20, guaranteed: 0.29, limit: 0.334},
	}
}

// recurring are the pipelines that every two dozen nodes have. Each asks for more than it needs.
var recurring = []struct {
	habit
	period time.Duration
}{
	{habit{"retrain-ranker", 8, 100 * time.Minute, []effort{{0.7, 0.2, 0.2, 0.1}, {0.6, 0.3, 0.45, 0.4}, {0.3, 0.4, 0.85, 0.6}, {0.3, 0.4, 0.85, 0.6}, {0.2, 0.25, 0.4, 0.4}, {0.1, 0.1, 0.15, 0.2}}}, 2 * time.Hour},
	{habit{"embed-documents", 4, 50 * time.Minute, []effort{{0.4, 0.1, 0.3, 0.2}, {0.25, 0.2, 0.8, 0.3}, {0.2, 0.2, 0.6, 0.3}}}, time.Hour},
	{habit{"score-models", 2, 2 * time.Hour, []effort{{0.2, 0.3, 0.5, 0.4}, {0.3, 0.5, 0.7, 0.5}, {0.1, 0.2, 0.2, 0.2}}}, 3 * time.Hour},
}

// serving follows the day. Chat outgrows its nodes, and embedding has too many.
var serving = map[string]profile{
	chat: func(at time.Time, _ float64) effort {
		return effort{0.1 + 0.2*daylight(at), 0.45, 0.3 + 0.6*daylight(at), 0.7}
	},
	embedding: func(at time.Time, _ float64) effort {
		return effort{0.04 + 0.08*daylight(at), 0.15, 0.1 + 0.12*daylight(at), 0.2}
	},
}
