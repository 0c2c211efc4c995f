package container

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"

	"google.golang.org/protobuf/encoding/protowire"
)

// A gRPC message follows a byte that says whether it is compressed, and its length.
const grpcPrefixBytes = 1 + 4

// call makes a unary gRPC call with an empty request, and returns the reply.
// That is all the agent needs of gRPC, whose library is large.
func (s socket) call(method string) ([]byte, error) {
	header := http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	body, header, err := s.exchange(http.MethodPost, method, header, bytes.NewReader(make([]byte, grpcPrefixBytes)))
	if err != nil {
		return nil, err
	}
	if status := header.Get("Grpc-Status"); status != "0" {
		return nil, fmt.Errorf("%s ended with gRPC status %q: %s", method, status, header.Get("Grpc-Message"))
	}
	return unframe(body)
}

func unframe(body []byte) ([]byte, error) {
	if len(body) < grpcPrefixBytes || body[0] != 0 || int(binary.BigEndian.Uint32(body[1:])) != len(body)-grpcPrefixBytes {
		return nil, errors.New("the reply is not one uncompressed gRPC message")
	}
	return body[grpcPrefixBytes:], nil
}

// decoder picks fields out of protobuf messages, and keeps an error for the end.
type decoder struct{ err error }

// fields returns every string or message in a field.
func (d *decoder) fields(message []byte, field protowire.Number) (values [][]byte) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			d.err = protowire.ParseError(size)
			return nil
		}
		if number == field && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			values = append(values, value)
		}
		message = message[size:]
	}
	return values
}

func (d *decoder) text(message []byte, field protowire.Number) string {
	values := d.fields(message, field)
	if len(values) == 0 {
		return ""
	}
	return string(values[len(values)-1])
}
