package api

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAViewIsSentWhenItChangesOrIsWantedAndAtMostOnceASecond(t *testing.T) {
	var sent []string
	p := newPublisher(Outlet{Send: func(to string, data []byte) error {
		sent = append(sent, to+"="+string(data))
		return nil
	}})
	start := time.Now()
	for _, step := range []struct {
		why     string
		millis  time.Duration
		refresh string
		current views
		want    []string
	}{
		{"new", 0, "", views{"v.a": {1}, "v.b": {1}}, []string{"v.a=1", "v.b=1"}},
		{"too soon", 500, "v.b", views{"v.a": {2}, "v.b": {1}}, nil},
		{"changed, and still owed", 1000, "", views{"v.a": {2}, "v.b": {1}}, []string{"v.a=2", "v.b=1"}},
		{"the same", 2000, "not..a.subject", views{"v.a": {2}, "v.b": {1}}, nil},
		{"wanted", 2100, "*.a", views{"v.a": {2}, "v.b": {1}}, []string{"v.a=2"}},
		{"repeated", 31_000, "", views{"v.a": {2}, "v.b": {1}}, []string{"v.b=1"}},
		{"gone, and not watched", 32_000, "", views{"v.b": nil}, []string{"v.a=null"}},
		{"watched again, in two clusters", 33_000, "", views{"v.b": {1, 2}}, []string{"v.b=1", "v.b=2"}},
		{"none watched", 34_000, "", nil, nil},
	} {
		if sent = nil; step.refresh != "" {
			p.refresh(step.refresh)
		}
		require.NoError(t, p.publish(step.current, start.Add(step.millis*time.Millisecond)))
		assert.ElementsMatch(t, step.want, sent, step.why)
	}
}
