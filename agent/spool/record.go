package spool

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/fleetload/fleetload/shared/snapshot"
)

// A segment file is a series of records:
//
//	magic    "FLS1"
//	crc      4 bytes, CRC-32C of the rest of the record
//	length   4 bytes, of the message
//	flags    1 byte; bit 0 is Entry.Provisional
//	message  an encoded snapshot
//
// Numbers are big-endian. The magic lets a reader find the next record after damage.
const (
	magic         = "FLS1"
	checkedOffset = len(magic) + 4
	headerBytes   = checkedOffset + 4 + 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Entry is one spooled snapshot.
type Entry struct {
	snapshot.Header
	Message []byte
	// Provisional is set if the time is by a clock not yet checked against the aggregator's.
	Provisional bool

	offset int // Of its record, in the file that it was read from.
}

func appendRecord(dst []byte, e Entry) []byte {
	var flags byte
	if e.Provisional {
		flags = 1
	}
	start := len(dst)
	dst = append(dst, magic+"\x00\x00\x00\x00"...)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(e.Message)))
	dst = append(append(dst, flags), e.Message...)
	binary.BigEndian.PutUint32(dst[start+len(magic):], crc32.Checksum(dst[start+checkedOffset:], castagnoli))
	return dst
}

// parseRecords returns the sound entries, which alias data, and how many
// damaged stretches lay around them.
func parseRecords(data []byte) (entries []Entry, damaged int) {
	for inDamage, total := false, len(data); len(data) > 0; {
		if e, size, ok := parseRecord(data); ok {
			e.offset = total - len(data)
			entries, data, inDamage = append(entries, e), data[size:], false
			continue
		}
		if !inDamage {
			damaged, inDamage = damaged+1, true
		}
		next := bytes.Index(data[1:], []byte(magic))
		if next < 0 {
			break
		}
		data = data[1+next:]
	}
	return entries, damaged
}

func parseRecord(data []byte) (e Entry, size int, ok bool) {
	if len(data) < headerBytes || string(data[:len(magic)]) != magic {
		return Entry{}, 0, false
	}
	size = headerBytes + int(binary.BigEndian.Uint32(data[checkedOffset:]))
	if size > len(data) || crc32.Checksum(data[checkedOffset:size], castagnoli) != binary.BigEndian.Uint32(data[len(magic):]) {
		return Entry{}, 0, false
	}
	e = Entry{Message: data[headerBytes:size], Provisional: data[headerBytes-1]&1 != 0}
	var err error
	e.Header, err = snapshot.DecodeHeader(e.Message)
	return e, size, err == nil
}
