//go:build unix

package store

import "testing"

func TestARestorePlantsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.sh(`mkdir -p a/.iflow a/.Gemini b c bare/objects bare/refs; touch a/.iflow/settings.json a/.Gemini/settings.json a/plain bare/HEAD bare/config
		echo IFLOW_BASE_URL=x > a/.env; echo PORT=1 > b/.env; ln -s ../a/plain c/.env`)
	c := f.save()
	f.sh("rm -r a b c bare/HEAD")
	const files = "find . ! -type d | LC_ALL=C sort | xargs"
	f.restore(c, Scope{})
	f.want(files, "./a/plain ./b/.env ./bare/config")
	f.restore(c, Scope{Paths: []string{f.dir, f.dir + "/a/.iflow"}})
	f.want(files, "./a/.iflow/settings.json ./a/plain ./b/.env ./bare/config")
}
