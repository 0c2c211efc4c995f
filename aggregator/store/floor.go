package store

// Floor returns the free space, in bytes, under which there is no Room.
func (s *Store) Floor() int64 { return s.minFree }
