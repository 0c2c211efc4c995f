package api

import (
	"bytes"
	"encoding/json"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func inputOf[In, Out any](op Operation[In, Out], text string) (in In, err error) {
	err = op.serve("").decodeJSON(strings.NewReader(text), &in)
	return in, err
}

func TestJSONInputIsTakenAsPeopleWriteIt(t *testing.T) {
	usage, err := inputOf(GetUsage, `{"by": "user", "step": null}`)
	require.NoError(t, err)
	assert.Equal(t, UsageInput{By: []string{"user"}}, usage)

	jobs, err := inputOf(ListJobs, `{"job": 12345678901234567890, "limit": "5", "select": ["a=b,c"]}`)
	require.NoError(t, err)
	assert.Equal(t, JobsInput{Job: "12345678901234567890", Limit: 5, Filter: Filter{Select: []string{"a=b,c"}}}, jobs)

	place, err := inputOf(Place, `{"count": 0, "resources": {"memory": "32Gi", "cpu": 0.5, "gpu": null}, "select": {"rack": 7, "type": "h100"}}`)
	require.NoError(t, err)
	assert.Equal(t, PlaceInput{Count: new(0), Resources: "cpu=0.5,memory=32Gi", Select: []string{"rack=7", "type=h100"}}, place)

	for _, unset := range []string{`{"count": null}`, `{"count": ""}`} {
		place, err = inputOf(Place, unset)
		require.NoError(t, err)
		assert.Nil(t, place.Count, "a count of 0 would release the placement")
	}
}

func TestBadInputIsToldItsCause(t *testing.T) {
	for text, want := range map[string]string{
		`{"users": "ada"}`:        `no key "users": choose from cluster, from, job, limit,`,
		`{"user": ["ada", "bo"]}`: "user takes one value, and was given 2",
		`{"limit": "ten"}`:        `limit: "ten" is not a whole number`,
		`{"select": [["a=b"]]}`:   "select: a list or an object may hold only",
		`["n1"]`:                  "not a JSON object",
		`{} {}`:                   "more than one JSON value",
	} {
		_, err := inputOf(ListJobs, text)
		assert.ErrorContains(t, err, want)
	}
}

// This fails for a new input that is not flat.
func TestEveryInputSurvivesJSONAndAQuery(t *testing.T) {
	for _, e := range endpoints() {
		if e.bulkBytes > 0 {
			continue
		}
		want, fromJSON, fromQuery := reflect.New(e.in), reflect.New(e.in).Interface(), reflect.New(e.in).Interface()
		fill(want.Elem())
		data, err := json.Marshal(want.Interface())
		require.NoError(t, err)
		require.NoError(t, e.decodeJSON(bytes.NewReader(data), fromJSON), e.name)
		query := url.Values{}
		require.NoError(t, queryEncoder.Encode(want.Interface(), query), e.name)
		require.NoError(t, e.decodeQuery(query, fromQuery), e.name)
		assert.Equal(t, []any{want.Interface(), want.Interface()}, []any{fromJSON, fromQuery}, e.name)
	}
}

func FuzzInput(f *testing.F) {
	f.Add(`{"count": 1, "resources": {"cpu": 1}, "select": ["a=b"], "drain": true}`)
	f.Fuzz(func(_ *testing.T, text string) { _, _ = inputOf(Place, text) })
}
