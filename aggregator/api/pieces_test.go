package api

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	quickjson "github.com/goccy/go-json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPiecesJoinToTheJSONOfTheWholeAndDecodeToIt(t *testing.T) {
	for _, length := range []int{0, rowsPerPiece, rowsPerPiece + 1, 3 * rowsPerPiece} {
		rows := make([]int, length)
		for i := range rows {
			rows[i] = i
		}
		want, err := json.Marshal(rows)
		require.NoError(t, err)
		pieces, err := encode(rows)
		require.NoError(t, err)
		whole := bytes.Join(pieces, nil)
		assert.JSONEq(t, string(want), string(whole))

		for _, end := range []string{"", "\n"} {
			got, err := decode[[]int](strings.NewReader(string(whole) + end))
			require.NoError(t, err)
			assert.Equal(t, rows, got)
		}
		for _, cut := range []int{0, len(whole) / 2, len(pieces[0]) - 1, bytes.LastIndexByte(whole, '\n') + 1, len(whole) - 1} {
			_, err := decode[[]int](bytes.NewReader(whole[:cut]))
			require.Error(t, err, "a result that was cut short is never taken for whole")
		}
	}
	_, err := encode(append(make([]float64, 2*rowsPerPiece), math.NaN()))
	require.Error(t, err)
}

func TestTheClientReadsEveryResultAsTheStandardLibraryDoes(t *testing.T) {
	for _, e := range endpoints() {
		empty, full := reflect.New(e.out), reflect.New(e.out)
		fill(full.Elem())
		for _, result := range []reflect.Value{empty, full} {
			data, err := json.Marshal(result.Interface())
			require.NoError(t, err)
			want, got := reflect.New(e.out).Interface(), reflect.New(e.out).Interface()
			assert.Equal(t, json.Unmarshal(data, want), quickjson.Unmarshal(data, got), e.name) // Both refuse a made-up record.
			assert.Equal(t, want, got, e.name)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("[1,2\n,3]\n"))
	f.Add([]byte("{}\n\n{}"))
	f.Fuzz(func(_ *testing.T, data []byte) {
		_, _ = decode[[]int](bytes.NewReader(data))
		_, _ = decode[Storage](bytes.NewReader(data))
	})
}

func TestALongResultIsCompressedForOtherMachines(t *testing.T) {
	long := bytes.Repeat([]byte("1"), leastToCompress)
	for peer, compressed := range map[string]bool{"192.0.2.1:1": true, "127.0.0.1:1": false} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
		r.RemoteAddr = peer
		r.Header.Set("Accept-Encoding", "gzip")
		reply(w, r, http.StatusOK, typeJSON, long[:10], long[10:])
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
