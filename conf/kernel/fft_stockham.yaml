defaults: [fft_radix2]
about: Eight levels of butterflies in shared memory for each launch
source: fft/fft_stockham.cu
