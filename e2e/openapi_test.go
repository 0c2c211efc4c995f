package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func TestResultsMatchTheOpenAPIDescription(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	simulate(t, a, func(string, *snapshot.Snapshot) {})
	harness.Call(a, api.SendRecords, nodeRecords(1, 8))
	a.AwaitNode("sim-00002", "is measured", measured)
	get := func(path string) (int, string) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+a.Admin.HTTP+path, nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+a.Admin.Secret)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.StatusCode, string(body)
	}

	_, text := get("/api/v1/openapi.json")
	description := decode[struct {
		Components struct{ Schemas map[string]*jsonschema.Schema }
		Paths      map[string]map[string]struct {
			Responses map[string]struct {
				Content map[string]struct{ Schema *jsonschema.Schema }
			}
		}
	}](t, strings.ReplaceAll(text, "#/components/schemas/", "#/$defs/"))
	assert.Len(t, description.Paths, len(api.SubjectsFor(auth.Admin))+1, "every operation, and the backup")

	answered := 0
	for path, methods := range description.Paths {
		responses := methods["get"].Responses
		schema := responses["200"].Content["application/json"].Schema
		if schema == nil {
			continue
		}
		status, body := get(path)
		if status == http.StatusOK {
			answered++
		} else { // It needs an input.
			schema = responses["default"].Content["application/json"].Schema
		}
		schema.Defs = description.Components.Schemas
		requireValid(t, schema, body, path)
	}
	assert.GreaterOrEqual(t, answered, 15)
}
