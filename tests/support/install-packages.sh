#!/bin/sh
# Installs the Debian packages that the tests run: the readers of scans and 7z, a browser and a database for sign-ins,
# git-lfs as the judge of LFS writes, and Redmine unless one is named.
set -eu
packages=" tesseract-ocr libarchive-tools chromium postgresql git-lfs"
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
# shellcheck disable=SC2086
${SUDO:-} env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
