// How many values an 8-bit key can take.
#pragma once

constexpr int BINS = 256;
