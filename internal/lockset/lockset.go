// Package lockset checks that locks can be held together.
package lockset

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/leasehold/leasehold/election/driver"
)

// Members lists the stores of all the locks, in order.
func Members(locks ...driver.Lock) ([]driver.Store, error) {
	var stores []driver.Store
	for _, lock := range locks {
		if value := reflect.ValueOf(lock); lock == nil || value.Kind() == reflect.Pointer && value.IsNil() {
			return nil, errors.New("a lock is nil; make it with a backend such as lease.New, and check the error")
		}
		members := lock.Stores()
		if len(members) == 0 || slices.Contains(members, nil) {
			return nil, errors.New("a lock has no store, and so excludes nobody; make it with a backend such as lease.New")
		}
		for _, store := range members {
			if slices.ContainsFunc(stores, func(s driver.Store) bool { return s.Name() == store.Name() && !apart(s, store) }) {
				return nil, fmt.Errorf("%s is listed twice, and would wait for itself; list each lock once", store.Name())
			}
			stores = append(stores, store)
		}
	}
	return stores, nil
}

// apart reports whether two stores are known to be in different places.
func apart(a, b driver.Store) bool {
	first, firstKnown := a.(driver.Locator)
	second, secondKnown := b.(driver.Locator)
	return firstKnown && secondKnown && first.Location() != second.Location()
}

// Names names the stores that Members returned, with their places where it takes
// those to tell them apart.
func Names(stores []driver.Store) []string {
	names := make([]string, len(stores))
	for i, store := range stores {
		names[i] = store.Name()
		if slices.ContainsFunc(stores, func(s driver.Store) bool { return s.Name() == store.Name() && apart(s, store) }) {
			names[i] += "@" + store.(driver.Locator).Location()
		}
	}
	return names
}
