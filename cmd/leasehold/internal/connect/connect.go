// Package connect turns the command's flags into locks, without contacting a store.
package connect

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/pflag"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/leasehold/leasehold/backends/etcd"
	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/lockspec"
	"github.com/leasehold/leasehold/internal/machine/group"
)

// maxLocks is far above the two that a migration takes.
const maxLocks = 16

// Flags say which locks to use and how to reach their stores.
type Flags struct {
	locks    []string
	kube     kubeFlags
	etcd     etcdFlags
	postgres string
}

// Bind adds --lock and the connection flags: those of kubectl and etcdctl, and --postgres.
func (f *Flags) Bind(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.locks, "lock", nil, "the `LOCK`: "+lockspec.Syntax+"; repeat it to hold several")
	f.kube.bind(flags)
	f.etcd.bind(flags)
	flags.StringVar(&f.postgres, "postgres", "", "the `URL` of PostgreSQL, or $PGHOST and libpq's other variables; ps doesn't show $PGPASSWORD")
}

// Lock is what one --lock names.
type Lock struct {
	driver.Store
	// Spec always has the namespace, if its kind has one.
	Spec lockspec.Lock
	// One of these is set, unless the lock is a file.
	Cluster  *Cluster
	Etcd     *clientv3.Config
	Postgres *pgconn.Config
}

// Stores makes it an election.Lock.
func (l Lock) Stores() []driver.Store { return []driver.Store{l.Store} }

// Endpoints is how many dials it takes to have tried each of the store's addresses.
func (l Lock) Endpoints() int {
	if l.Etcd != nil {
		return len(l.Etcd.Endpoints)
	}
	return 1
}

// At narrows an etcd lock to one of its endpoints.
func (l Lock) At(endpoint string) Lock {
	config := *l.Etcd
	config.Endpoints = []string{endpoint}
	narrowed, _ := openEtcd(config, l.Spec) // It has passed with the others.
	return narrowed
}

// Seat is the lock of one seat in l's group of shards.
func (l Lock) Seat(number int) (Lock, error) {
	family, ok := l.Store.(driver.Family)
	if !ok {
		return Lock{}, fmt.Errorf("%s can't keep a group of shards", l.Name())
	}
	var err error
	suffix := group.SeatSuffix(number)
	l.Spec.Name += "." + suffix
	l.Store, err = family.Sibling(suffix)
	return l, err
}

// Locks checks the flags and the files that they name, and returns the locks in order.
func (f *Flags) Locks() ([]Lock, error) {
	locks, err := f.openAll()
	if err != nil {
		return nil, errors.New(hideLogins(err.Error()))
	}
	return locks, nil
}

func (f *Flags) openAll() ([]Lock, error) {
	if len(f.locks) == 0 {
		return nil, errors.New("no lock was given; add --lock with " + lockspec.Syntax)
	}
	if len(f.locks) > maxLocks {
		return nil, fmt.Errorf("--lock was given %d times but may be given at most %d times", len(f.locks), maxLocks)
	}
	specs := make([]lockspec.Lock, len(f.locks))
	for i, text := range f.locks {
		var err error
		if specs[i], err = lockspec.Parse(text); err != nil {
			return nil, err
		}
	}
	var locks []Lock
	for _, spec := range specs {
		lock, err := f.open(spec)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(locks, func(l Lock) bool { return l.Spec == lock.Spec }) {
			return nil, fmt.Errorf("--lock %s was given twice; give each lock once", lock.Spec)
		}
		locks = append(locks, lock)
	}
	return locks, nil
}

func (f *Flags) open(spec lockspec.Lock) (Lock, error) {
	switch spec.Kind {
	case lockspec.File:
		return openFile(spec)
	case lockspec.Postgres:
		return openPostgres(f.postgres, spec)
	case lockspec.Lease, lockspec.ConfigMap:
		cluster, err := f.kube.cluster()
		if err != nil {
			return Lock{}, err
		}
		return cluster.Open(spec)
	}
	config, err := f.etcd.config()
	if err != nil {
		return Lock{}, err
	}
	return openEtcd(config, spec)
}

func openEtcd(config clientv3.Config, spec lockspec.Lock) (Lock, error) {
	lock, err := etcd.New(config, spec.Name)
	if err != nil {
		return Lock{}, err
	}
	return Lock{Store: lock.Stores()[0], Spec: spec, Etcd: &config}, nil
}

var login = regexp.MustCompile(`(\w+://)?[^\s"]*:[^\s"]*@`)

// hideLogins blanks the user and password in any URL.
func hideLogins(text string) string { return login.ReplaceAllString(text, "${1}***@") }
