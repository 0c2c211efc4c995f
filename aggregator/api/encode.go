package api

import (
	"encoding/json"
	"reflect"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// Few enough that the encoder's buffer is reused rather than grown.
const rowsPerPiece = 256

// encode returns a result's JSON in pieces. A long list is encoded on every core.
func encode(result any) ([][]byte, error) {
	list := reflect.ValueOf(result)
	if _, own := result.(json.Marshaler); own || list.Kind() != reflect.Slice || list.Len() <= rowsPerPiece {
		data, err := json.Marshal(result)
		return [][]byte{data}, err
	}
	pieces := make([][]byte, (list.Len()+rowsPerPiece-1)/rowsPerPiece)
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i := range pieces {
		workers.Go(func() error {
			data, err := json.Marshal(list.Slice(i*rowsPerPiece, min((i+1)*rowsPerPiece, list.Len())).Interface())
			if err != nil {
				return err
			}
			if i > 0 {
				data[0] = ','
			}
			if i < len(pieces)-1 {
				data = data[:len(data)-1]
			}
			pieces[i] = data
			return nil
		})
	}
	return pieces, workers.Wait()
}
