package connect

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/leasehold/leasehold/backends/file"
	"github.com/leasehold/leasehold/backends/postgres"
	"github.com/leasehold/leasehold/internal/lockspec"
	"github.com/leasehold/leasehold/internal/pgconfig"
)

func openFile(spec lockspec.Lock) (Lock, error) {
	lock, err := file.New(spec.Name)
	if err != nil {
		return Lock{}, err
	}
	if dir := filepath.Dir(spec.Name); filepath.IsLocal(dir) && !exists(dir) && exists("/"+dir) {
		return Lock{}, fmt.Errorf("%s is a relative path, and there is no directory %s here; for /%s, write file//%[3]s", spec, dir, spec.Name)
	}
	store := lock.Stores()[0]
	spec.Name = strings.TrimPrefix(store.Name(), "file/")
	return Lock{Store: store, Spec: spec}, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func openPostgres(connString string, spec lockspec.Lock) (Lock, error) {
	// libpq's default would give each host an election of its own.
	if cmp.Or(connString, os.Getenv("PGHOST"), os.Getenv("PGSERVICE")) == "" {
		return Lock{}, errors.New("a postgres lock needs --postgres, such as postgres://db/shop?user=billing, or $PGHOST or $PGSERVICE")
	}
	lock, err := postgres.New(connString, spec.Name)
	if err != nil {
		return Lock{}, err
	}
	config, err := pgconfig.Parse(connString)
	return Lock{Store: lock.Stores()[0], Spec: spec, Postgres: config}, err
}
