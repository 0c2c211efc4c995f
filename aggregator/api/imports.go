package api

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/record"
)

// maxPartBytes has room for the largest record in base64. Decoded, a part can take twenty times its size.
const maxPartBytes = 2 * record.MaxJSONBytes

// The operations of `import`.
var (
	ImportPart  = Operation[ImportInput, accounts.Result]{Name: "import/part", Role: auth.Source, Changes: true, MaxBytes: maxPartBytes, Run: (*Service).importPart}
	ListImports = Operation[None, []Import]{Name: "import/list", Role: auth.Reader, Run: (*Service).imports}
	UndoImport  = Operation[UndoInput, Import]{Name: "import/undo", Role: auth.Admin, Changes: true, Run: (*Service).undoImport}
)

// ImportInput is one part of a file that `import` has read and checked whole.
type ImportInput struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Part    int    `json:"part"` // From 0.
	Parts   int    `json:"parts"`
	Records []byte `json:"records"` // In the ledger's own encoding.
}

// Import is a row of `import list`.
type Import struct {
	ID       string     `json:"id"`
	Name     string     `json:"name"`
	Imported time.Time  `json:"imported"`
	Records  int        `json:"records"`
	State    string     `json:"state"` // complete, incomplete or undone.
	Undone   *time.Time `json:"undone,omitempty"`
}

// UndoInput names an import by its id, or by its file's name if only one has that.
type UndoInput struct {
	ID string `json:"id"`
}

func (s *Service) importPart(ctx context.Context, in ImportInput) (accounts.Result, error) {
	change := accounts.Change{Part: accounts.Part{Name: in.Name, Number: in.Part, Parts: in.Parts}}
	var err error
	if change.Part.Import, err = strconv.ParseUint(in.ID, 16, 64); err != nil || change.Part.Import == 0 ||
		in.Part < 0 || in.Part >= in.Parts || in.Parts > math.MaxInt32 || len(in.Name) > record.MaxTextBytes {
		return accounts.Result{}, invalid("the part is not numbered as `fleetload import` numbers them")
	}
	if err := wire.Decode(string(in.Records), &change.Records, wire.Batch); err != nil {
		return accounts.Result{}, invalid("records: %v; use the same release of fleetload as the aggregator", err)
	}
	if err := change.Records.Normalize(); err != nil {
		return accounts.Result{}, invalid("%v", err)
	}
	return s.apply(ctx, change)
}

// ImportID writes an import's id.
func ImportID(id uint64) string { return fmt.Sprintf("%012x", id) }

func importRow(i accounts.Import) Import {
	row := Import{ID: ImportID(i.ID), Name: i.Name, Imported: utc(i.Time), Records: i.Records, State: "complete"}
	if i.Undone != 0 {
		row.State, row.Undone = "undone", new(utc(i.Undone))
	} else if i.Stored < i.Parts {
		row.State = "incomplete"
	}
	return row
}

func (s *Service) imports(context.Context, None) ([]Import, error) {
	rows := []Import{}
	for _, i := range s.Accounts.Imports() {
		rows = append(rows, importRow(i))
	}
	return rows, nil
}

func (s *Service) undoImport(ctx context.Context, in UndoInput) (Import, error) {
	found := slices.DeleteFunc(s.Accounts.Imports(), func(i accounts.Import) bool {
		return ImportID(i.ID) != strings.ToLower(in.ID) && (i.Name != in.ID || i.Undone != 0)
	})
	switch {
	case len(found) == 0:
		return Import{}, notFound("there is no import %q: `fleetload import list` shows them", in.ID)
	case len(found) > 1:
		return Import{}, invalid("%d imports are called %q: give the id that `fleetload import list` shows", len(found), in.ID)
	}
	if _, err := s.apply(ctx, accounts.Change{Undo: found[0].ID}); err != nil {
		return Import{}, err
	}
	all := s.Accounts.Imports()
	return importRow(all[slices.IndexFunc(all, func(i accounts.Import) bool { return i.ID == found[0].ID })]), nil
}
