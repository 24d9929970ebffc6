package remotes

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
)

// The messages are those of gitprotocol-pack(5). go-git's own types for them take neither
// SHA-256 nor a clone with more than one shallow commit.
//
// A write fails only when the client has gone, so there is nobody to tell.

// readSection returns the packets up to a flush, and reads no further.
func readSection(r io.Reader, limit int64) (packets []string, _ error) {
	scanner := pktline.NewScanner(io.LimitReader(r, limit))
	for scanner.Scan() {
		if len(scanner.Bytes()) == 0 {
			return packets, nil
		}
		packets = append(packets, string(scanner.Bytes()))
	}
	return nil, cmp.Or(scanner.Err(), io.ErrUnexpectedEOF)
}

func writeSection(w io.Writer, packets ...string) {
	_ = pktline.NewEncoder(w).EncodeString(append(packets, pktline.FlushString)...)
}

func writeAdvertisement(w http.ResponseWriter, service string, packets []string) {
	w.Header().Set("Content-Type", "application/x-"+service+"-advertisement")
	writeSection(w, "# service="+service+"\n")
	writeSection(w, packets...)
}

// objectFormat is the hash by which a repository names its objects.
type objectFormat struct {
	name   string
	digits int
}

var sha1Format, sha256Format = objectFormat{"sha1", 40}, objectFormat{"sha256", 64}

// none stands for a ref that does not exist.
func (f objectFormat) none() string { return strings.Repeat("0", f.digits) }

// parseID returns nothing for [objectFormat.none].
func (f objectFormat) parseID(text string) (id string, ok bool) {
	if text == f.none() {
		return "", true
	}
	return text, len(text) == f.digits && strings.Trim(text, "0123456789abcdef") == ""
}

// pushOffer lists the refs for a push. It offers no push options and no signed push, and asks
// for a pack that needs no other object, since a mirror has no files.
func pushOffer(tips map[string]string, format objectFormat) (packets []string) {
	for _, ref := range slices.Sorted(maps.Keys(tips)) {
		packets = append(packets, tips[ref]+" "+ref)
	}
	if packets == nil {
		packets = []string{format.none() + " capabilities^{}"}
	}
	packets[0] += "\x00report-status delete-refs side-band-64k ofs-delta no-thin object-format=" + format.name
	return packets
}

// update asks to move a ref. An empty id is that of a ref that does not exist.
type update struct{ ref, from, to string }

// pushRequest is what comes before a push's pack.
type pushRequest struct {
	updates  []update
	sideband bool
}

const maxUpdates, maxRefName = 1000, 1000

// readPush leaves r at the start of the pack. Git begins a large push with one that has no updates.
func readPush(r io.Reader, format objectFormat) (request pushRequest, _ error) {
	packets, err := readSection(r, maxRequest)
	if err != nil {
		return request, fmt.Errorf("reading the push: %w", err)
	}
	for _, packet := range packets {
		if strings.HasPrefix(packet, "shallow ") {
			continue // the mirror has the whole history
		}
		line, capabilities, _ := strings.Cut(strings.TrimSuffix(packet, "\n"), "\x00")
		request.sideband = request.sideband || slices.Contains(strings.Fields(capabilities), "side-band-64k")
		from, rest, _ := strings.Cut(line, " ")
		to, ref, _ := strings.Cut(rest, " ")
		from, fromOK := format.parseID(from)
		to, toOK := format.parseID(to)
		switch {
		case !fromOK || !toOK || ref == "" || len(ref) > maxRefName || !printable(ref):
			return request, fmt.Errorf("the push has %+.200q where an update of a ref belongs", line)
		case slices.ContainsFunc(request.updates, func(u update) bool { return u.ref == ref }):
			return request, fmt.Errorf("the push names %q twice", ref)
		case len(request.updates) == maxUpdates:
			return request, fmt.Errorf("the push has more than %d refs", maxUpdates)
		}
		request.updates = append(request.updates, update{ref, from, to})
	}
	return request, nil
}

// answer tells git why each update has failed, if it has, and what the real server has said.
func (request pushRequest) answer(w http.ResponseWriter, reasons map[string]string, message string) {
	w.Header().Set("Content-Type", "application/x-"+receivePack+"-result")
	if len(request.updates) == 0 {
		return
	}
	packets := []string{"unpack ok\n"}
	for _, u := range request.updates {
		if reason := reasons[u.ref]; reason != "" {
			packets = append(packets, fmt.Sprintf("ng %s %s\n", u.ref, reason))
		} else {
			packets = append(packets, "ok "+u.ref+"\n")
		}
	}
	if !request.sideband {
		writeSection(w, packets...)
		return
	}
	var status bytes.Buffer
	writeSection(&status, packets...)
	bands := sideband.NewMuxer(sideband.Sideband64k, w)
	_, _ = bands.WriteChannel(sideband.ProgressMessage, []byte(message))
	_, _ = bands.Write(status.Bytes())
	writeSection(w)
}
