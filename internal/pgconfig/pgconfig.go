// Package pgconfig reads a PostgreSQL connection string so that no later error can
// repeat its password.
package pgconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// hostTimeout leaves a leader the time to try another host within its term.
const hostTimeout = 3 * time.Second

const forms = "write a URL such as postgres://HOST/DATABASE?user=USER, in which a password's punctuation must be percent-encoded, " +
	"or host=HOST user=USER dbname=DATABASE with the password in $PGPASSWORD"

var (
	settingName = regexp.MustCompile(`^[\w.]+$`)
	// topic finds what pgx objects to, without any of the text that it quotes.
	topic = regexp.MustCompile(`\b(ssl[a-z]+|connect_timeout|target_session_attrs|channel_binding|require_auth|service|port|TLS)\b`)
)

// Parse fills in libpq's variables and files, and drops the settings of pgx's pool.
func Parse(connString string) (*pgconn.Config, error) {
	parsed, err := pgx.ParseConfig(connString)
	if err != nil {
		return nil, explain(err)
	}
	config := &parsed.Config
	maps.DeleteFunc(config.RuntimeParams, func(name, _ string) bool { return strings.HasPrefix(name, "pool_") })
	if strayed(connString, config) {
		return nil, errors.New("part of the connection string's password seems to lie outside it; " + forms)
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "leasehold"
	}
	if config.ConnectTimeout == 0 && len(hosts(config)) > 1 {
		config.ConnectTimeout = hostTimeout
	}
	return config, nil
}

// explain leaves out pgx's own text, whose redaction is only a best effort.
func explain(err error) error {
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("a file that the connection settings name can't be read: %w", unreadable)
	}
	about := ""
	if invalid, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		unquoted := *invalid
		unquoted.ConnString = ""
		if topics := topic.FindAllString(unquoted.Error(), -1); len(topics) > 0 {
			about = " (see " + topics[len(topics)-1] + ")"
		}
	}
	return fmt.Errorf("the connection settings are invalid%s; %s", about, forms)
}

// strayed reports whether an unescaped password has run on into a part that errors show.
func strayed(connString string, config *pgconn.Config) bool {
	for name := range config.RuntimeParams {
		if !settingName.MatchString(name) {
			return true
		}
	}
	address, _, _ := strings.Cut(connString, "?")
	return slices.ContainsFunc(hosts(config), func(host string) bool { return host[0] != '/' && strings.Contains(host, "@") }) ||
		strings.Contains(address, "://") && strings.Contains(config.Database, "@") && strings.Contains(address, config.Database)
}

func hosts(config *pgconn.Config) []string {
	all := []string{net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))}
	for _, fallback := range config.Fallbacks {
		all = append(all, net.JoinHostPort(fallback.Host, strconv.Itoa(int(fallback.Port))))
	}
	return slices.Compact(all)
}

// Location names the hosts and the database.
func Location(config *pgconn.Config) string {
	return strings.TrimSuffix(strings.Join(hosts(config), ",")+"/"+config.Database, "/")
}
