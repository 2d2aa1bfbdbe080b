package locktest

import "time"

type check struct {
	name string
	run  func(*fixture)
	// fix tells the author of a store that fails what to change.
	fix string
}

func (c check) try(t reporter, subject Subject) {
	t.Helper()
	c.run(newFixture(advised{t, c.fix}, subject, time.Minute))
}

// advised adds the fix to each failure.
type advised struct {
	reporter
	fix string
}

func (a advised) Errorf(format string, args ...any) {
	a.Helper()
	a.reporter.Errorf(format+"\nTo pass: %s", append(args, a.fix)...)
}

var checks = []check{
	{"StartsAbsent", startsAbsent,
		"Give each Subject a new, empty store. Have Get report a missing record as Absent, with no error."},
	{"AcquireStoresClaim", acquireStoresClaim,
		"Store every field of the Write without loss, add one to Transitions for a new holder, and read from the store itself, never from a cache."},
	{"AcquireRace", acquireRace,
		"Make Acquire's comparison and its write one atomic step in the store, and give the losers driver.ErrConflict."},
	{"AcquireOnStaleBasis", acquireOnStaleBasis,
		"Make Acquire conditional on the whole record that basis saw, or on its version. The holder alone is not enough."},
	{"RenewalsShow", renewalsShow,
		"Store Write.Seq in each renewal, so that a standby sees the record change."},
	{"RenewalStoresDuration", renewalStoresDuration,
		"Store Write.Duration in a renewal that changes it, also with Write.Overlap and while the holder is Alive."},
	{"RenewalRacesTakeover", renewalRacesTakeover,
		"Make Renew test the holder and write in one atomic step, and make it change what Acquire compares."},
	{"OverlappingRenewals", overlappingRenewals,
		"With Write.Overlap, make Renew depend only on the holder. A store that can't returns an Optional driver.DeniedError."},
	{"ReorderedRenewals", reorderedRenewals,
		"Store each renewal as it is given, even if its Seq is below the stored one."},
	{"ReleaseKeepsToken", releaseKeepsToken,
		"Have Release clear the holder and mark the record as Released, and keep its token and duration. Never delete it."},
	{"ReleaseRacesRenewals", releaseRacesRenewals,
		"Make Renew and Release test the holder and write in one atomic step. With Write.Overlap, test nothing else."},
	{"WritesAfterRelease", writesAfterRelease,
		"Refuse Renew and Release with driver.ErrConflict once the record is released."},
	{"WritesAfterTakeover", writesAfterTakeover,
		"Have Renew and Release compare the whole of Write.Holder, with the claim's id, and return driver.ErrConflict if it differs."},
	{"RevisionsRise", revisionsRise,
		"Report a Revision that is above zero and rises with every change, and an Origin that changes only with a deletion."},
	{"Identities", identities,
		"Store and compare the holder byte for byte: escape it, and don't trim or shorten it."},
	{"ConnectionsAreIndependent", connectionsAreIndependent,
		"Have Close free only what its own Conn holds, and keep a claim's state in the store, so that any Conn can renew it."},
	{"EndedContext", endedContext,
		"Return the context's error when it ends, and leave the Conn usable."},
	{"StalledCalls", stalledCalls,
		"Return soon after the context ends, with its error. ErrConflict, DeniedError and ThrottledError are only for the store's own answer."},
	{"WatchStartsWithCurrentState", watchStartsWithCurrentState,
		"Have Watch deliver the current state first, and none of the states before it."},
	{"WatchKeepsOrder", watchKeepsOrder,
		"Have Watch deliver states in the order of their revisions, each as Get would report it, Object included."},
	{"WatchMissesNothingAtStart", watchMissesNothingAtStart,
		"Have Watch subscribe before it reads the current state, or resume from the revision that it read."},
	{"WatchRecovers", watchRecovers,
		"Have Watch return when its stream breaks, and have Dial(true) open a new connection."},
	{"Deleted", deleted,
		"Once the record is deleted, report Absent, and refuse every write on a basis from before with driver.ErrConflict. Only Acquire on an Absent basis may create it."},
	{"VersionsOutliveDeletion", versionsOutliveDeletion,
		"Don't let a version come back after a deletion. If the store counts from the start again, compare the bytes, or their hash, as well."},
	{"VersionsOutliveRestore", versionsOutliveRestore,
		"Don't let a version come back after a restore. If the store's counter goes back, compare the bytes, or their hash, as well."},
	{"NewLockHasNoPast", newLockHasNoPast,
		"Have LookBack stop before the claim's own write, and return the zero Past if nothing came before it."},
	{"DeletedLockHasAPast", deletedLockHasAPast,
		"Have LookBack pass each deleted record to Past.Note. A store that keeps no history must not implement driver.Historian."},
	{"WipedLockHasAPast", wipedLockHasAPast,
		"Have LookBack pass each earlier record to Past.Note, also where its object was only emptied."},
	{"MaxDurationIsKept", maxDurationIsKept,
		"Store Write.MaxDuration with every write, a release included, and report it. A store that can't must never report it."},
	{"StaleWriteNeverShortens", staleWriteNeverShortens,
		"With a MaxDuration and without Overlap, shorten the stored duration only if the record is exactly as basis found it, and else return driver.ErrConflict."},
	{"OvertakenShrinkIsRefused", overtakenShrinkIsRefused,
		"Refuse a write that shortens the duration once a renewal with a greater Seq has succeeded, even if that one wrote nothing."},
	{"OverlapStretchesOnAnyBasis", overlapStretchesOnAnyBasis,
		"With Write.Overlap, compare Write.Duration with what is stored, never with the basis."},
	{"RenewalReturnsStoredDuration", renewalReturnsStoredDuration,
		"Have a Renew that writes nothing return the record as it is stored, not as the write or the basis has it."},
	{"PastHasMaxDuration", pastHasMaxDuration,
		"Have LookBack pass each deleted record to Past.Note with its MaxDuration."},
	{"DataIsKept", dataIsKept,
		"Store Write.Data byte for byte, up to driver.MaxData, and drop it with a write that has none. A store that can't must not implement driver.Family."},
	{"SiblingsAreApart", siblingsAreApart,
		"Keep one record for each suffix, apart from the store's own and with a past of its own, and name it after the store, a dot and the suffix."},
	{"CardIsKept", cardIsKept,
		"Store Write.Card inside the record with each Acquire and Renew, and drop it with a release or a claim that has none."},
	{"RequestIsBesideTheRecord", requestIsBesideTheRecord,
		"Have Request store or remove the request, leave the Record and Alive as they are, and raise the Revision. Report it from Get and Watch."},
	{"RequestIsConditional", requestIsConditional,
		"Make Request test the holder and the request and write in one atomic step, and return driver.ErrConflict if either has changed."},
	{"RequestOutlivesWrites", requestOutlivesWrites,
		"Have Renew and Release keep the stored request and return it, also with Write.Overlap on a basis that lacks it."},
	{"Blanked", blanked,
		"Report a record that has no holder and no mark of a release as Blanked, with its token, and refuse its former holder's writes."},
	{"Garbled", garbled,
		"Report an unreadable record as Garbled, with its bytes or their hash in Rest, and refuse every write on a basis from before."},
	{"Usurped", usurped,
		"Set Native only for a holder that this store wrote, keep the token, and refuse the former holder's writes."},
	{"EditedBeside", editedBeside,
		"Leave out of the Record whatever doesn't belong to the election, and with Write.Overlap test only the holder."},
}
