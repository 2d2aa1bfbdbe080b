package etcd_test

import (
	"crypto/tls"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/test/rig/testenv"
)

const (
	password  = "correct horse"
	read      = clientv3.PermissionType(clientv3.PermRead)
	readWrite = clientv3.PermissionType(clientv3.PermReadWrite)
)

func errorOf[T any](_ T, err error) error { return err }

// grants maps what follows the lock's name in a key prefix to the rights on it.
type grants map[string]clientv3.PermissionType

// guardKey is granted as one key.
const guardKey = "/leasehold"

var (
	documented   = grants{".": readWrite, "/": read, guardKey: readWrite}
	withoutGuard = grants{".": readWrite, "/": read}
)

func (s *site) grantGuard(role string) {
	require.NoError(s, errorOf(s.admin.RoleGrantPermission(s.ctx, role, s.name+guardKey, "", readWrite)))
}

// user adds a user, and returns its configuration.
func (s *site) user(name string, rights grants) clientv3.Config {
	require.NoError(s, errors.Join(
		errorOf(s.admin.UserAdd(s.ctx, name, password)), errorOf(s.admin.RoleAdd(s.ctx, name)), errorOf(s.admin.UserGrantRole(s.ctx, name, name))))
	for suffix, right := range rights {
		if suffix == guardKey {
			continue
		}
		require.NoError(s, errorOf(s.admin.RoleGrantPermission(s.ctx, name, s.name+suffix, clientv3.GetPrefixRangeEnd(s.name+suffix), right)))
	}
	if rights[guardKey] == readWrite {
		s.grantGuard(name)
	}
	config := s.certified("nobody")
	config.Username, config.Password = name, password
	return config
}

func (s *site) certified(commonName string) clientv3.Config {
	pair, err := s.cluster.CA.Issue(commonName)
	require.NoError(s, err)
	certificate, err := tls.LoadX509KeyPair(pair.CertFile, pair.KeyFile)
	require.NoError(s, err)
	config := s.cluster.Config(s.cluster.Members[0].URL())
	config.TLS.Certificates, config.TLS.GetClientCertificate = []tls.Certificate{certificate}, nil
	return config
}

func securedSite(t *testing.T) *site {
	s := ownSite(t, testenv.EtcdOptions{TLS: true, Flags: []string{"--bcrypt-cost=4", "--auth-token-ttl=3"}})
	s.user("root", nil)
	require.NoError(t, errorOf(s.admin.AuthEnable(s.ctx)))
	return s
}

func TestDocumentedRoleIsEnough(t *testing.T) {
	s := securedSite(t)
	config := s.user("billing", documented)
	race := s.race(roomy)
	a := race.enter("by password", config)
	first := race.term(1)
	b := race.standby("by certificate", s.certified("billing"))
	s.untilSteady(s.recordRevision, func() {})

	// This ends all the user's tokens.
	require.NoError(t, errorOf(s.admin.UserChangePassword(s.ctx, "billing", password)))
	race.keeps(first, time.Second)
	a.stop()
	race.term(2)
	assert.NotContains(t, a.log.String()+b.log.String(), "not allowed")
	assert.NotContains(t, a.log.String()+b.log.String(), "only in part")
}

func TestExpiredTokenIsReplaced(t *testing.T) {
	s := securedSite(t)
	config := s.user("billing", documented)
	writer, watcher := s.dialWith(config), s.dialWith(config)
	c := s.acquired(writer)
	s.get(watcher)

	login, err := s.admin.Authenticate(s.ctx, "billing", password)
	require.NoError(t, err)
	config.Username, config.Password, config.Token = "", "", login.Token
	fixed := s.dialWith(config)
	s.get(fixed)

	// Each use of a token prolongs it.
	s.until("the newest token has expired", func() bool {
		time.Sleep(5 * time.Second)
		_, err = fixed.Get(s.ctx)
		return err != nil
	})
	require.ErrorIs(t, err, rpctypes.ErrInvalidAuthToken)
	require.ErrorAs(t, err, new(*driver.DeniedError))
	assert.NotContains(t, err.Error(), login.Token)

	assert.Equal(t, driver.Held, (<-s.watch(watcher)).State)
	require.NoError(t, c.release())
}

func TestDenials(t *testing.T) {
	s := securedSite(t)
	denial := func(err error) *driver.DeniedError {
		denied, ok := errors.AsType[*driver.DeniedError](err)
		require.True(t, ok, "not a denial: %v", err)
		assert.NotContains(t, err.Error(), "horse")
		return denied
	}

	denied := denial(errorOf(s.dialWith(s.user("no-sessions", grants{".": readWrite})).Get(s.ctx)))
	assert.Equal(t, "read", denied.Verb)
	assert.False(t, denied.Optional)
	assert.ErrorContains(t, denied, `read on the prefix "`+s.name+`/"`)

	reader := s.dialWith(s.user("reader", grants{".": read, "/": read}))
	denied = denial(s.claim(reader).acquire(s.get(reader)))
	assert.Equal(t, "write", denied.Verb)
	assert.False(t, denied.Optional)

	narrow := s.dialWith(s.user("narrow", grants{".record": readWrite, ".alive": readWrite, ".request": readWrite, "/": read}))
	require.NoError(t, s.acquired(narrow).settle().release())
	assert.True(t, denial(narrow.(driver.Watcher).Watch(s.ctx, func(driver.Observation) {})).Optional)

	mistyped := s.user("mistyped", documented)
	mistyped.Password = "wrong horse"
	assert.ErrorContains(t, denial(errorOf(s.dialWith(mistyped).Get(s.ctx))), `logging in as "mistyped"`)

	untrusting := s.cluster.Config()
	untrusting.TLS.RootCAs = nil
	assert.ErrorContains(t, errorOf(s.dialWith(untrusting).Get(s.ctx)), "certificate")
}

func TestAuthenticationSwitchedOnWhileLeading(t *testing.T) {
	s := ownSite(t, testenv.EtcdOptions{Flags: []string{"--bcrypt-cost=4"}})
	for _, name := range []string{"root", "billing"} {
		require.NoError(t, errors.Join(errorOf(s.admin.UserAdd(s.ctx, name, password)), errorOf(s.admin.UserGrantRole(s.ctx, name, "root"))))
	}
	config := s.cluster.Config()
	config.Username, config.Password = "billing", password
	race := s.race(roomy)
	race.enter("a", config)
	first := race.term(1)
	require.NoError(t, errorOf(s.admin.AuthEnable(s.ctx)))
	race.keeps(first, time.Second)
	denied := errorOf(s.dial().Get(s.ctx))
	require.ErrorAs(t, denied, new(*driver.DeniedError))
}
