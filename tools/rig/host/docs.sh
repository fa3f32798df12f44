# SPDX-License-Identifier: GPL-2.0
#
# The manual, as HTML. These options are all of Sphinx's configuration.

# build_docs DIR: fails on any warning. Every page is read afresh, since Sphinx
# says nothing of one that it has cached.
build_docs() {
	need_packages docs
	need_debian_source
	PYTHONPATH=$DEBIAN_SOURCE/Documentation/sphinx KDOC_WERROR=1 \
		/usr/bin/sphinx-build -q -W --keep-going -E -C -b html -d "$RUN_DIR/doctrees" \
		-D project=refnic -D html_title=refnic -D html_show_copyright=0 \
		-D primary_domain=c -D highlight_language=none -D extensions=kerneldoc \
		-D kerneldoc_bin="$DEBIAN_SOURCE/scripts/kernel-doc" -D kerneldoc_srctree="$PWD" \
		Documentation "$1"
}
