// Package version names the build.
package version

import (
	"cmp"
	"runtime/debug"
)

// stamp is set by release builds, with -ldflags "-X <this package>.stamp=1.2.3".
var stamp string

// String returns the release's version, or else what Go knows of the build.
func String() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "(devel)" {
		return cmp.Or(stamp, build.Main.Version, "dev")
	}
	return cmp.Or(stamp, "dev")
}
