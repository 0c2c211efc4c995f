package api

import (
	"crypto/rand"
	"net/http"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/fleetload/fleetload/shared/subject"
)

// NextPageHeader names, in a NATS reply that is not the last, the subject to request next.
const NextPageHeader = "Fleetload-Next"

const (
	pagesKeptFor   = time.Minute // Since the last was asked for.
	pagesKeptBytes = 256 << 20
)

// pager holds the results that are too long for one message, so that all the pages
// of one are of the same moment. Only a result's caller learns its name.
type pager struct {
	mu   sync.Mutex
	held []*heldResult // The most recently read is last.
}

type heldResult struct {
	name string
	data []byte
	read time.Time
}

// page is a piece of a result's JSON, cut between characters.
type page struct {
	data []byte
	next string
}

// first returns a result's first page. To hold the rest it drops the results read longest ago.
func (p *pager) first(data []byte, size int, now time.Time) page {
	if len(data) <= size {
		return page{data: data}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	total, keep := len(data), len(p.held)
	for ; keep > 0 && total+len(p.held[keep-1].data) <= pagesKeptBytes; keep-- {
		total += len(p.held[keep-1].data)
	}
	result := &heldResult{rand.Text(), data, now}
	p.held = append(slices.Delete(p.held, 0, keep), result)
	return result.page(0, size)
}

// next returns the page that a subject names.
func (p *pager) next(pageSubject string, size int, now time.Time) (page, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	name, offset, ok := subject.ParsePage(pageSubject)
	i := slices.IndexFunc(p.held, func(r *heldResult) bool { return r.name == name })
	if !ok || i < 0 || offset >= len(p.held[i].data) {
		return page{}, &Error{http.StatusGone, "that page is no longer held: call the operation again, and ask for each page within a minute"}
	}
	result := p.held[i]
	result.read, p.held = now, append(slices.Delete(p.held, i, i+1), result)
	return result.page(offset, size), nil
}

func (p *pager) expire(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = slices.DeleteFunc(p.held, func(r *heldResult) bool { return now.Sub(r.read) > pagesKeptFor })
}

func (r *heldResult) page(offset, size int) page {
	end := offset + size
	if end >= len(r.data) {
		return page{data: r.data[offset:]}
	}
	for !utf8.RuneStart(r.data[end]) {
		end--
	}
	return page{r.data[offset:end], subject.Page(r.name, end)}
}
