package pgconfig_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/leasehold/leasehold/internal/pgconfig"
)

// shown is all that an error, ours or the server's, may repeat.
func shown(connString string) string {
	config, err := pgconfig.Parse(connString)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(pgconfig.Location(config), config.User, config.RuntimeParams)
}

func TestSlipOfASeparatorShowsNoPassword(t *testing.T) {
	for _, connString := range []string{
		"host=localhost user= password=sesame",
		"host=localhost dbname= password=sesame",
		"host=localhost;user=u;Password=sesame",
		"host=localhost sslmode=verify-full sslrootcert= password=sesame",
		"host=localhost options= password=sesame",
		"postgres://localhost/db&password=sesame",
		"postgres://localhost?user=u&password=sesame@sesame",
		"postgres://u:/sesame%41@localhost/db",
		"postgres://u:a@%2Fsesame@localhost/db",
	} {
		assert.NotContains(t, shown(connString), "sesame", connString)
	}
}

func TestURLInAVariableShowsNoPassword(t *testing.T) {
	for _, variable := range []string{"PGHOST", "PGDATABASE", "PGUSER"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, "postgres://u:sesame@localhost/db")
			assert.NotContains(t, shown(""), "sesame")
		})
	}
}

func TestPunctuationInItsPlaceIsAccepted(t *testing.T) {
	for connString, password := range map[string]string{
		"postgres://me%40corp:a%40b@localhost/db":                "a@b",
		"postgres://u:a?b#c:d=e@localhost/db":                    "a?b#c:d=e",
		"postgres://localhost/db?user=me@corp&password=a@b":      "a@b",
		"postgres://u:password=a@localhost/d%40b":                "password=a",
		"host=/run/p@g user=me@corp dbname=d@b password='a://b'": "a://b",
	} {
		config, err := pgconfig.Parse(connString)
		require.NoError(t, err, connString)
		assert.Equal(t, password, config.Password)
	}
}

func FuzzPasswordInAURLIsNeverShown(f *testing.F) {
	for _, before := range []string{"", "@", "12/", "%", "?", "1,[", ":/%41"} {
		f.Add(before, "#/")
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		password := before + "sesame" + after
		// With both of these, it can spell a sound URL that means something else.
		if !strings.Contains(password, "?") || !strings.Contains(password, "=") {
			require.NotContains(t, shown("postgres://u:"+password+"@localhost/db"), "sesame")
		}
		if !strings.Contains(password, "\x00") {
			config, err := pgconfig.Parse("postgres://" + url.UserPassword("u", password).String() + "@localhost/db")
			require.NoError(t, err)
			require.Equal(t, password, config.Password)
		}
	})
}
