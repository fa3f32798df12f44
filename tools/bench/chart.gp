# SPDX-License-Identifier: GPL-2.0
#
# The chart of the README. The rig provides $data.

set terminal svg size 760,340 font 'sans-serif,13' background 'white' noenhanced
set datafile separator ','
set title 'Instructions per I/O, where iSCSI over TCP takes 1'
set style data histogram
set style histogram clustered gap 1.5
set style fill solid noborder
set key top left reverse Left
set border 3
set tics nomirror
set xtics scale 0
set xrange [-0.6:4.6]
set yrange [0:*]
set ytics 1
set arrow from graph 0, first 1 to graph 1, first 1 nohead front dashtype 2
set linetype 1 linecolor '#777777'
set linetype 2 linecolor '#bbbbbb'
set linetype 3 linecolor '#0072b2'
set linetype 4 linecolor '#e69f00'
plot for [stack = 2:5] $data using stack:xtic(1) title columnheader
