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
	// login finds a password, or a URL that has one, inside another setting.
	login = regexp.MustCompile(`(?is)(password|pwd)\s*=|://.*@`)
	// urlParts ends the login where pgx does: at the first @, unless a slash comes before it.
	urlParts = regexp.MustCompile(`^postgres(?:ql)?://(?:[^@/]*@)?([^?]*)`)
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
		return nil, errors.New("part of the password seems to lie in another setting, as after one that is left empty; " + forms)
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
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok && !login.MatchString(unreadable.Path) {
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

// strayed reports whether a password has run on into a part that errors show, for want of
// an escape, a separator or the value before it.
func strayed(connString string, config *pgconn.Config) bool {
	shown := append(hosts(config), config.User, config.Database)
	for name, value := range config.RuntimeParams {
		if !settingName.MatchString(name) {
			return true
		}
		shown = append(shown, value)
	}
	return slices.ContainsFunc(shown, login.MatchString) || strings.Contains(afterLogin(connString), "@") ||
		slices.ContainsFunc(hosts(config), func(host string) bool { return host[0] != '/' && strings.Contains(host, "@") })
}

// afterLogin is a URL's hosts and database as they are written, and empty for keywords.
func afterLogin(connString string) string {
	if parts := urlParts.FindStringSubmatch(connString); parts != nil {
		return parts[1]
	}
	return ""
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
