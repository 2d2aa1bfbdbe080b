package postgres

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/pgconfig"
)

// SQLSTATEs.
const (
	readOnly           = "25006"
	classAuthorization = "28"
	noSchema           = "3F000"
	notSerializable    = "40001"
	noPrivilege        = "42501"
	noTable            = "42P01"
	tooManyConnections = "53300"
	// fenced is our own.
	fenced = "LH001"
)

// stateOf takes the error of any driver, and is empty unless the server answered.
func stateOf(err error) string {
	var answer interface{ SQLState() string }
	if errors.As(err, &answer) {
		return answer.SQLState()
	}
	return ""
}

// connectError keeps only the text of pgx's error, which holds the password in a field.
// It has a line for each attempt, with and without TLS.
func connectError(failed *pgconn.ConnectError) error {
	attempts := slices.Compact(strings.Split(failed.Unwrap().Error(), "\n"))
	// Where TLS is only preferred, its refusal isn't what went wrong.
	if rest := slices.DeleteFunc(slices.Clone(attempts), refusedTLS); len(rest) > 0 && mayBePlain(failed.Config) {
		attempts = rest
	}
	place := pgconfig.Location(failed.Config)
	err := fmt.Errorf("connect to %s as %s: %s", place, failed.Config.User, strings.Join(attempts, "; "))
	switch state := stateOf(failed); {
	case strings.HasPrefix(state, classAuthorization) || state == noPrivilege:
		return &driver.DeniedError{Verb: "log in to", Resource: place, Err: err}
	case state == tooManyConnections:
		return &driver.ThrottledError{Err: err}
	}
	return err
}

func refusedTLS(attempt string) bool {
	return strings.HasSuffix(attempt, "server refused TLS connection")
}

func mayBePlain(config *pgconn.Config) bool {
	return slices.ContainsFunc(config.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.TLSConfig == nil })
}
