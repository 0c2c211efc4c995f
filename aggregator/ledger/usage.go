package ledger

// Usage is what an account held and used over a time. Its totals are amounts × milliseconds.
type Usage struct {
	Entries int64 // How many things it is the sum of. With none it stands for nothing.

	Allocated   Totals
	Provisional Totals // Held since the last word of its source. It is not part of Allocated.
	Suspended   Totals // A part of Allocated.
	Observed    Totals // The part of Allocated whose use is known.
	Used        Totals
	Pending     Totals

	Energy        int64 // Of its GPUs, in millijoules.
	WaitingMillis int64
	Started       int64 // How many runs started,
	StartedWait   int64 // and how long they had waited.
}

// Post adds the part of an entry that lies in a period, or with a sign of -1 takes it away.
// The entry is known to be true until confirmed.
func (u *Usage) Post(e *Entry, period Span, confirmed, sign int64) {
	u.Entries += sign
	sure := Span{period.From, min(period.To, confirmed)}
	held := e.Cut(sure).Len()
	if u.Allocated.Add(&e.Resources, sign*held); e.Is(Suspended) {
		u.Suspended.Add(&e.Resources, sign*held)
	}
	if unsure := e.Cut(period).Len() - held; unsure > 0 {
		u.Provisional.Add(&e.Resources, sign*unsure)
	}
	if waited := e.Waited().Cut(sure).Len(); waited > 0 && !e.Is(Reserved) {
		u.WaitingMillis += sign * waited
	}
	if e.Is(First) && period.Has(e.From) {
		u.Started += sign
		u.StartedWait += sign * (e.EarlierWait + e.Waited().Len())
	}
}

// PostPending adds what an entry waited for within a period.
func (u *Usage) PostPending(e *Entry, period Span, confirmed, sign int64) {
	if !e.Is(Reserved) {
		u.Pending.Add(&e.Resources, sign*e.Waited().Cut(Span{period.From, min(period.To, confirmed)}).Len())
	}
}

// PostMeanUse adds the use that an entry's scheduler measured, over a time in which no agent did.
func (u *Usage) PostMeanUse(e *Entry, unwatched Span, sign int64) {
	millis := sign * e.Cut(unwatched).Len()
	if millis == 0 {
		return
	}
	measured := Amounts{Known: e.MeanUse.Known, Standard: e.Resources.Standard}
	u.Used.Add(&e.MeanUse, millis)
	u.Observed.Add(&measured, millis)
}

// Merge adds other to u.
func (u *Usage) Merge(other *Usage) {
	u.Entries += other.Entries
	u.Allocated.Merge(&other.Allocated)
	u.Provisional.Merge(&other.Provisional)
	u.Suspended.Merge(&other.Suspended)
	u.Observed.Merge(&other.Observed)
	u.Used.Merge(&other.Used)
	u.Pending.Merge(&other.Pending)
	u.Energy, u.WaitingMillis = u.Energy+other.Energy, u.WaitingMillis+other.WaitingMillis
	u.Started, u.StartedWait = u.Started+other.Started, u.StartedWait+other.StartedWait
}

// GPUTime is how GPUs that agents watched spent their time, in thousandths of a device × milliseconds.
type GPUTime struct {
	Busy, HeldIdle, Free, Unavailable int64
	Unallocated                       int64 // The part of Busy that nobody held.
	WhileOut                          int64 // The part of it all for which the node was down or drained.
}

// Merge adds other to g.
func (g *GPUTime) Merge(other GPUTime) {
	*g = GPUTime{
		g.Busy + other.Busy, g.HeldIdle + other.HeldIdle, g.Free + other.Free, g.Unavailable + other.Unavailable,
		g.Unallocated + other.Unallocated, g.WhileOut + other.WhileOut,
	}
}

// Summary is what agents measured over a time, credited to accounts.
type Summary struct {
	Usage map[Account]*Usage
	GPUs  GPUTime
}

// Of returns an account's usage, adding it if it is new.
func (s *Summary) Of(a Account) *Usage {
	if s.Usage[a] == nil {
		if s.Usage == nil {
			s.Usage = map[Account]*Usage{}
		}
		s.Usage[a] = &Usage{Entries: 1}
	}
	return s.Usage[a]
}
