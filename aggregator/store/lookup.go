package store

import "bytes"

// Lookup is Get for keys that mostly rise and are mostly new, as the ids in a
// file are. One seek finds a whole range in which there is nothing to get.
type Lookup struct {
	*Reader
	from, to []byte // The range that is known to be empty. A nil end is none.
	skipped  int    // Keys found to be in it.
	rest     int    // Gets to make before seeking again, since a seek that skips nothing costs more.
}

// Get is as for a Reader. It keeps the key.
func (l *Lookup) Get(key []byte, f func(value []byte) error) error {
	if l.from != nil && bytes.Compare(l.from, key) <= 0 && (l.to == nil || bytes.Compare(key, l.to) < 0) {
		l.skipped++
		return nil
	}
	if l.rest--; l.rest >= 0 {
		return l.Reader.Get(key, f)
	}
	if l.from != nil && l.skipped < 4 {
		l.rest = 32
	}
	if l.from, l.to, l.skipped = key, l.Next(key[:1], key), 0; !bytes.Equal(l.to, key) {
		return nil
	}
	return l.Reader.Get(key, f)
}
