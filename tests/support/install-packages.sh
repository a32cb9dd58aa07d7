#!/bin/sh
# Installs the Debian packages that the tests run: the readers of scans and 7z, a browser and a database for sign-ins,
# git-lfs as the judge of LFS writes, Prometheus, fonts for printed pages, and Redmine unless one is named.
set -eu
packages=" tesseract-ocr libarchive-tools chromium postgresql git-lfs prometheus fonts-dejavu-core fonts-ipafont-mincho"
[ -n "${FORGEHAND_TEST_REDMINE_URL:-}" ] || packages="$packages redmine redmine-sqlite ruby-webrick"

if ! command -v apt-get >/dev/null; then
  echo "No apt here, so tests that need these are skipped:$packages"
  exit 0
fi
missing=""
for package in $packages; do
  dpkg-query --show --showformat '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0
echo "redmine redmine/instances/default/database-type select sqlite3" | ${SUDO:-} debconf-set-selections
${SUDO:-} apt-get update -qq
# The tests start their own servers on loopback. Debian would start each as a service, Prometheus on every address.
policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
  trap '${SUDO:-} rm -f $policy' EXIT
  trap 'exit 1' HUP INT TERM
  printf '#!/bin/sh\nexit 101\n' | ${SUDO:-} tee $policy >/dev/null
  ${SUDO:-} chmod +x $policy
fi
# shellcheck disable=SC2086
${SUDO:-} env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
case "$missing" in
  *prometheus*) ${SUDO:-} update-rc.d prometheus disable ;; # or it would start at the next boot
esac
