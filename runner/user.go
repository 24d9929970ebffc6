package runner

import (
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/lazy"
)

// userSetting is SANDBOX_SET_UID_GID.
type userSetting struct {
	specs.User
	// chosen means ids other than the user's, and images means the image's own.
	chosen, images bool
}

var (
	idPair    = lazy.Regexp(`^(\d{1,9})(?::(\d{1,9}))?$`)
	plainName = lazy.Regexp(`^[A-Za-z_][\w.-]{0,31}$`)
)

func parseUser(value string) (userSetting, error) {
	own := ownUser()
	value = strings.ToLower(strings.TrimSpace(value))
	if set, err := strconv.ParseBool(value); value == "" || err == nil {
		return userSetting{User: own, images: value != "" && !set}, nil
	}
	ids := idPair().FindStringSubmatch(value)
	if ids == nil {
		return userSetting{}, hint.Errorf("SANDBOX_SET_UID_GID %q is neither a boolean nor a pair of ids", value).
			Try("write true, false or UID:GID, as in 1000:1000")
	}
	if ids[2] == "" {
		ids[2] = ids[1]
	}
	uid, _ := strconv.ParseUint(ids[1], 10, 32) // nine digits fit
	gid, _ := strconv.ParseUint(ids[2], 10, 32)
	if uint32(uid) == own.UID && uint32(gid) == own.GID {
		return userSetting{User: own}, nil
	}
	return userSetting{User: specs.User{UID: uint32(uid), GID: uint32(gid), Username: "sandbox"}, chosen: true}, nil
}

// ownUser returns the user's ids, and a name that is safe in /etc/passwd.
func ownUser() specs.User {
	own := specs.User{UID: 1000, GID: 1000, Username: "sandbox"} // Windows has no ids
	if os.Getuid() >= 0 {
		own.UID, own.GID = uint32(os.Getuid()), uint32(os.Getgid())
	}
	if current, err := user.Current(); err == nil && plainName().MatchString(current.Username) {
		own.Username = current.Username
	}
	return own
}

// ownGroups returns the user's supplementary groups.
func ownGroups() (groups []uint32) {
	all, _ := os.Getgroups() // Windows has none
	for _, group := range all {
		if group != os.Getgid() {
			groups = append(groups, uint32(group))
		}
	}
	return groups
}
