package kube

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
)

// askForOwnerAfter is how long a refusal is remembered. A Role may be corrected.
const askForOwnerAfter = time.Hour

// concession is what is left of the extras after the server refused their owner.
type concession struct {
	extras  kuberecord.Extras
	warning error
	made    time.Time
}

// withOwnerIfAllowed makes a write with as much of the owner as the admission
// plugin OwnerReferencesPermissionEnforcement permits. A refused write changes nothing.
func (s *store) withOwnerIfAllowed(verb string, write func(kuberecord.Extras) (driver.Observation, error)) (driver.Observation, error) {
	current := &concession{extras: s.extras}
	// A create needs fewer permissions, so it may get what an update didn't.
	if known := s.concession.Load(); known != nil && verb != "create" && time.Since(known.made) < askForOwnerAfter {
		current = known
	}
	for {
		seen, err := write(current.extras)
		if err == nil {
			seen.Warning = current.warning
			return seen, nil
		}
		if current = s.concede(current.extras, err); current == nil {
			return seen, err
		}
		s.concession.Store(current)
	}
}

// concede returns nil unless less of an owner would cure err. Only the message shows that.
func (s *store) concede(extras kuberecord.Extras, err error) *concession {
	status, ok := errors.AsType[*StatusError](err)
	if !ok || status.Code != http.StatusForbidden || extras.Owner == nil {
		return nil
	}
	owner := *extras.Owner
	var warning error
	switch {
	case strings.Contains(status.Message, "cannot set an ownerRef"):
		extras.Owner = nil
		warning = fmt.Errorf("the owner %s %q was left out; setting it needs delete on %s in namespace %q: %w",
			owner.Kind, owner.Name, Resource(s.kind), s.namespace, status)
	case strings.Contains(status.Message, "cannot set blockOwnerDeletion") && owner.BlockOwnerDeletion != nil:
		owner.BlockOwnerDeletion, extras.Owner = nil, &owner
		warning = fmt.Errorf("blockOwnerDeletion was left out; setting it needs update on the finalizers of %s %q: %w",
			owner.Kind, owner.Name, status)
	default:
		return nil
	}
	return &concession{extras: extras, warning: warning, made: time.Now()}
}
