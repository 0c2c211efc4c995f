package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/store"
)

// Error is a failure that the caller can mend.
type Error struct {
	Status  int    `json:"-"` // As in HTTP.
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

func (e *Error) json() []byte {
	data, _ := json.Marshal(e) // A string always has a JSON form.
	return data
}

// asError says whose fault an error is.
func asError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	var outage interface{ Unavailable() bool }
	switch {
	case errors.As(err, &outage) && outage.Unavailable():
		return &Error{http.StatusServiceUnavailable, err.Error()}
	case errors.Is(err, history.ErrExpired), errors.Is(err, accounts.ErrTooMany), errors.Is(err, accounts.ErrLimit):
		return &Error{http.StatusBadRequest, err.Error()}
	case errors.Is(err, store.ErrLowSpace):
		return &Error{http.StatusInsufficientStorage, err.Error()}
	default:
		return &Error{http.StatusInternalServerError, err.Error()}
	}
}

func invalid(format string, args ...any) error {
	return &Error{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error {
	return &Error{http.StatusNotFound, fmt.Sprintf(format, args...)}
}
