package web_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetload/fleetload/aggregator/web"
)

func get(path, etag string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	r.Header.Set("If-None-Match", etag)
	web.Handler().ServeHTTP(w, r)
	return w
}

func TestFilesComeWithTheirTypeAndThePolicy(t *testing.T) {
	for path, kind := range map[string]string{"/": "text/html", "/main.js": "javascript", "/style/theme.css": "text/css", "/icon.svg": "image/svg+xml"} {
		w := get(path, "")
		assert.Equal(t, http.StatusOK, w.Code, path)
		assert.Contains(t, w.Header().Get("Content-Type"), kind)
		assert.Contains(t, w.Header().Get("Content-Security-Policy"), "default-src 'none'")
		assert.NotContains(t, w.Header().Get("Content-Security-Policy"), "unsafe")
		assert.Equal(t, http.StatusNotModified, get(path, w.Header().Get("ETag")).Code, path)
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, path := range []string{"/lib/", "/package.json", "/%2e%2e/web.go", "/fleet"} {
		assert.NotEqual(t, http.StatusOK, get(path, "").Code, path)
	}
}
