// Package lockspec reads locks as they are written on a command line.
package lockspec

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Kind is the kind of store that keeps a lock.
type Kind string

// The kinds, as they are written.
const (
	Lease     Kind = "lease"
	ConfigMap Kind = "configmap"
	Etcd      Kind = "etcd"
	Postgres  Kind = "postgres"
	File      Kind = "file"
)

// spellings includes those that kubectl takes and prints.
var spellings = map[string]Kind{
	"lease": Lease, "leases": Lease, "lease.coordination.k8s.io": Lease, "leases.coordination.k8s.io": Lease,
	"configmap": ConfigMap, "configmaps": ConfigMap, "cm": ConfigMap,
	"etcd": Etcd, "postgres": Postgres, "postgresql": Postgres, "file": File,
}

// Syntax lists the forms of a lock, for help and errors.
const Syntax = "lease/[NAMESPACE/]NAME, configmap/[NAMESPACE/]NAME, etcd/NAME, postgres/NAME or file/PATH"

// maxLength is far above any name that is in real use.
const maxLength = 2048

// Lock names one store's lock. Namespace is empty if it was left out, and outside Kubernetes.
type Lock struct {
	Kind            Kind
	Namespace, Name string
}

// Parse reads a lock in one of the forms in [Syntax]. Outside Kubernetes a name may have slashes.
// Whether the store can hold the name is for its backend to say.
func Parse(text string) (Lock, error) {
	if len(text) > maxLength {
		return Lock{}, fmt.Errorf("a lock has %d bytes but may have at most %d; shorten its name", len(text), maxLength)
	}
	text = strings.TrimSpace(text)
	if lower := strings.ToLower(text); strings.HasPrefix(lower, "postgres") && (strings.Contains(lower, "://") || strings.Contains(lower, "password=")) {
		// Not repeated, as it may hold a password.
		return Lock{}, errors.New("a lock looks like a connection string; give that as --postgres, and the lock as postgres/NAME")
	}
	fail := func(reason string) (Lock, error) {
		return Lock{}, fmt.Errorf("lock %q %s; write %s", text, reason, Syntax)
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return fail("has control characters or is not UTF-8")
	}
	spelling, name, hasKind := strings.Cut(text, "/")
	kind, known := spellings[strings.ToLower(spelling)]
	switch {
	case text == "":
		return fail("is empty")
	case !known && (!hasKind || spelling == ""):
		return fail("has no kind")
	case !known:
		return fail(fmt.Sprintf("has the unknown kind %q", spelling))
	}

	lock := Lock{Kind: kind, Name: name}
	if namespace, name, found := strings.Cut(name, "/"); found && (kind == Lease || kind == ConfigMap) {
		if namespace == "" {
			return fail("has an empty namespace")
		}
		if strings.Contains(name, "/") {
			return fail("has too many parts")
		}
		lock.Namespace, lock.Name = namespace, name
	}
	if lock.Name == "" {
		return fail("has no name")
	}
	return lock, nil
}

// String is the form that [Parse] reads.
func (l Lock) String() string {
	if l.Namespace == "" {
		return string(l.Kind) + "/" + l.Name
	}
	return string(l.Kind) + "/" + l.Namespace + "/" + l.Name
}
