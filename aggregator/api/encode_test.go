package api

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPiecesJoinToTheJSONOfTheWhole(t *testing.T) {
	for _, length := range []int{0, rowsPerPiece, rowsPerPiece + 1, 3 * rowsPerPiece} {
		rows := make([]int, length)
		for i := range rows {
			rows[i] = i
		}
		want, err := json.Marshal(rows)
		require.NoError(t, err)
		pieces, err := encode(rows)
		require.NoError(t, err)
		assert.Equal(t, want, bytes.Join(pieces, nil))
	}
	_, err := encode(append(make([]float64, 2*rowsPerPiece), math.NaN()))
	require.Error(t, err)
}

func TestALongResultIsCompressedForOtherMachines(t *testing.T) {
	long := bytes.Repeat([]byte("1"), leastToCompress)
	for peer, compressed := range map[string]bool{"192.0.2.1:1": true, "127.0.0.1:1": false} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
		r.RemoteAddr = peer
		r.Header.Set("Accept-Encoding", "gzip")
		reply(w, r, http.StatusOK, long[:10], long[10:])
		require.Equal(t, compressed, w.Header().Get("Content-Encoding") == "gzip", peer)
		var body io.Reader = w.Body
		if compressed {
			var err error
			body, err = gzip.NewReader(body)
			require.NoError(t, err)
		}
		got, err := io.ReadAll(body)
		require.NoError(t, err)
		assert.Equal(t, long, bytes.TrimSpace(got))
	}
}
