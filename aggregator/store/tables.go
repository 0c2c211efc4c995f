package store

// Table is the first byte of a key. docs/storage.md describes each.
type Table byte

// The tables.
const (
	Authority       Table = 'c'
	Tokens          Table = 't'
	Nodes           Table = 'n'
	Ended           Table = 'a'
	EndTimes        Table = 'i'
	LastRows        Table = 'l'
	ShortBlocks     Table = 's'
	LongBlocks      Table = 'r'
	LoadMinutes     Table = 'M'
	LoadHours       Table = 'H'
	DetailMinutes   Table = 'm'
	DetailHours     Table = 'h'
	Use             Table = 'u'
	Summaries       Table = 'U'
	Allocations     Table = 'A'
	OpenAllocations Table = 'o'
	Entries         Table = 'e'
	Accounts        Table = 'k'
	Jobs            Table = 'J'
	JobMembers      Table = 'j'
	NodeRecords     Table = 'N'
	NodeFigures     Table = 'F'
	QueueRecords    Table = 'Q'
	Sources         Table = 'S'
	Imports         Table = 'I'
	ImportParts     Table = 'P'
	Decisions       Table = 'D'
	Advice          Table = 'v'
	Positions       Table = 'p'
)

// Key returns the key for a name in the table. With no name it is the prefix of all its keys.
func (t Table) Key(name string) []byte { return append([]byte{byte(t)}, name...) }
