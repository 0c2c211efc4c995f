package api

import (
	"net/http"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestPagesAreWholeCharactersAndJoinToTheResult(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var p pager
		result, size := rapid.String().Draw(t, "result"), rapid.IntRange(utf8.UTFMax, 20).Draw(t, "size")
		got, joined := p.first([]byte(result), size, time.Time{}), ""
		for {
			require.True(t, utf8.Valid(got.data) && len(got.data) <= size)
			if joined += string(got.data); got.next == "" {
				break
			}
			var err error
			got, err = p.next(got.next, size, time.Time{})
			require.NoError(t, err)
		}
		assert.Equal(t, result, joined)
	})
}

func TestResultsAreHeldWhileTheyAreReadAndThereIsRoom(t *testing.T) {
	var p pager
	start, third := time.Now(), make([]byte, pagesKeptBytes/3)
	held := func(first page, now time.Time) bool {
		_, err := p.next(first.next, 10, now)
		if err != nil {
			assert.Equal(t, http.StatusGone, asError(err).Status)
		}
		return err == nil
	}
	a, b, c := p.first(third, 10, start), p.first(third, 10, start), p.first(third, 10, start)
	assert.True(t, held(a, start.Add(time.Second)))
	p.first(third, 10, start)
	assert.False(t, held(b, start))

	p.expire(start.Add(pagesKeptFor + time.Second))
	assert.False(t, held(c, start))
	assert.True(t, held(a, start))
	assert.False(t, held(page{next: a.next + "9999999999"}, start))
}
