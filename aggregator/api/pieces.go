package api

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"runtime"

	quickjson "github.com/goccy/go-json"
	"golang.org/x/sync/errgroup"
)

// A long list is JSON with a line for each piece of its rows, so that both ends can use every core:
//
//	[1,2
//	,3,4
//	,5]
//
// Compact JSON has no other line ends.
const rowsPerPiece = 256

// encode returns a result's JSON in pieces.
func encode(result any) ([][]byte, error) {
	list := reflect.ValueOf(result)
	if list.Kind() != reflect.Slice || list.Len() <= rowsPerPiece {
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
				data[len(data)-1] = '\n'
			}
			pieces[i] = data
			return nil
		})
	}
	return pieces, workers.Wait()
}

// decode reads what encode wrote, each piece as it arrives. The standard library takes five times as long.
func decode[Out any](body io.Reader) (whole Out, err error) {
	var pieces []*Out
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for lines, last := bufio.NewReaderSize(body, 256<<10), false; !last; {
		line, err := lines.ReadBytes('\n')
		if err == nil {
			_, err = lines.Peek(1)
		}
		if last = errors.Is(err, io.EOF); !last && err != nil {
			return whole, errors.Join(err, workers.Wait())
		}
		if len(pieces) > 0 {
			line[0] = '[' // In place of the comma.
		}
		if !last {
			line[len(line)-1] = ']'
		}
		piece := new(Out)
		pieces = append(pieces, piece)
		workers.Go(func() error { return quickjson.Unmarshal(line, piece) })
	}
	if err := workers.Wait(); err != nil || len(pieces) == 1 {
		return *pieces[0], err
	}
	list := reflect.ValueOf(&whole).Elem()
	list.Grow(len(pieces) * rowsPerPiece)
	for _, piece := range pieces {
		list.Set(reflect.AppendSlice(list, reflect.ValueOf(*piece)))
	}
	return whole, nil
}
