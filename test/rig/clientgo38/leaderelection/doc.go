// Package leaderelection is empty, except in a build by clientgo38.Go, where it is
// the package of that name in client-go v0.38. Import it only from files with the
// build tag clientgo38.
package leaderelection
