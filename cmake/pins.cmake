# The release of each library that is fetched where the system lacks it.
set(github https://github.com)

pin(CLI11
    UPSTREAM ${github}/CLIUtils/CLI11/archive/refs/tags/v2.4.1.tar.gz
             73b7ec52261ce8fe980a29df6b4ceb66243bb0b779451dbd3d014cfec9fdbb58
    DEBIAN   c/cli11/cli11_2.4.1+ds.orig.tar.xz
             0b8fbf2398875f15f30a675c7f412123a2aaa38df2863e991de72004fd5f1292)
pin(DejaVu
    UPSTREAM ${github}/dejavu-fonts/dejavu-fonts/releases/download/version_2_37/dejavu-sans-ttf-2.37.zip
             5c6e497a2f36552cb5ffb112c413a6af39c0f3c47653662b90b4fa6499822fd7
    DEBIAN   f/fonts-dejavu/fonts-dejavu-core_2.37-8_all.deb
             86635b3d25b3655fc11cb3ecc3af59f0bf19643b02b94f2de48bd10253cdba12)
pin(flatbuffers
    UPSTREAM ${github}/google/flatbuffers/archive/refs/tags/v23.5.26.tar.gz
             1cce06b17cddd896b6d73cc047e36a254fb8df4d7ea18a46acf16c4c0cd3f3f3
    DEBIAN   f/flatbuffers/flatbuffers_23.5.26+dfsg.orig.tar.xz
             0d309fd2c47bbbebd450e68d1419c336d53d1b8f5ce47e1f1f7f28f452fc6f3b)
pin(googletest
    UPSTREAM ${github}/google/googletest/releases/download/v1.16.0/googletest-1.16.0.tar.gz
             78c676fc63881529bf97bf9d45948d905a66833fbfa5318ea2cd7478cb98f399
    DEBIAN   g/googletest/googletest_1.16.0.orig.tar.gz
             2f54382b5d13d6cd0be2afc524f1e510d37f8ba78c2d439c5bea64ef37e30d01)
pin(jpeg
    UPSTREAM ${github}/libjpeg-turbo/libjpeg-turbo/archive/refs/tags/3.1.3.tar.gz
             3a13a5ba767dc8264bc40b185e41368a80d5d5f945944d1dbaa4b2fb0099f4e5
    DEBIAN   libj/libjpeg-turbo/libjpeg-turbo_3.1.3.orig.tar.gz)
pin(json
    UPSTREAM ${github}/nlohmann/json/archive/refs/tags/v3.11.3.tar.gz
             0d8ef5af7f9794e3263480193c491549b2ba6cc74bb018906202ada498a79406
    DEBIAN   n/nlohmann-json3/nlohmann-json3_3.11.3.orig.tar.gz)
pin(lzma
    UPSTREAM ${github}/tukaani-project/xz/releases/download/v5.8.1/xz-5.8.1.tar.xz
             0b54f79df85912504de0b14aec7971e3f964491af1812d83447005807513cd9e
    DEBIAN   x/xz-utils/xz-utils_5.8.1.orig.tar.xz)
pin(OpenCL
    UPSTREAM ${github}/KhronosGroup/OpenCL-Headers/archive/refs/tags/v2024.10.24.tar.gz
             159f2a550592bae49859fee83d372acd152328fdf95c0dcd8b9409f8fad5db93
    DEBIAN   k/khronos-opencl-headers/khronos-opencl-headers_3.0~2024.10.24.orig.tar.gz)
pin(png
    UPSTREAM ${github}/pnggroup/libpng/archive/refs/tags/v1.6.58.tar.gz
             a9d4df463d36a6e5f9c29bd6f4967312d17e996c1854f3511f833924eb1993cf
    DEBIAN   libp/libpng1.6/libpng1.6_1.6.58.orig.tar.gz)
pin(protozero
    UPSTREAM ${github}/mapbox/protozero/archive/refs/tags/v1.8.1.tar.gz
             6c7a896f1dc08435e8cd4f3780ff688cd0bfce6890599b755f6f3cb36398dc25
    DEBIAN   p/protozero/protozero_1.8.1.orig.tar.gz)
pin(pugixml
    UPSTREAM ${github}/zeux/pugixml/archive/refs/tags/v1.14.tar.gz
             610f98375424b5614754a6f34a491adbddaaec074e9044577d965160ec103d2e
    DEBIAN   p/pugixml/pugixml_1.14.orig.tar.gz)
pin(stb
    UPSTREAM ${github}/nothings/stb/archive/5c205738c191bcb0abc65c4febfa9bd25ff35234.tar.gz
             cfeab9f800961882d6d22ddf36e965523b33002f4f937de08321304c9ba72af3
    DEBIAN   libs/libstb/libstb_0.0~git20241109.5c20573+ds.orig.tar.xz
             a3a5820445a7dd063516bb542a5cd54ced8efc9c5a30bfbaae1bab6dec2c1a74)
pin(tiff
    UPSTREAM https://download.osgeo.org/libtiff/tiff-4.7.2.tar.xz
             4996f0c4f93094719b1ca5c6279b20e588773ba8a247533e486416fb662ddb88
    DEBIAN   t/tiff/tiff_4.7.2.orig.tar.bz2
             c5086d8f7c5ba51ca98241f24a8bd1cb66218c399077aeccbf6a236cf3152acc)
pin(webp
    UPSTREAM https://storage.googleapis.com/downloads.webmproject.org/releases/webp/libwebp-1.6.0.tar.gz
             e4ab7009bf0629fd11982d4c2aa83964cf244cffba7347ecd39019a9e38c4564
    DEBIAN   libw/libwebp/libwebp_1.6.0.orig.tar.gz)
pin(yaml
    UPSTREAM ${github}/yaml/libyaml/archive/refs/tags/0.2.5.tar.gz
             fa240dbf262be053f3898006d502d514936c818e422afdcf33921c63bed9bf2e
    DEBIAN   liby/libyaml/libyaml_0.2.5.orig.tar.gz)
pin(zlib
    UPSTREAM ${github}/madler/zlib/releases/download/v1.3.1/zlib-1.3.1.tar.gz
             9a93b2b7dfdac77ceba5a558a580e74667dd6fede4585b91eefb60f03b72df23
    DEBIAN   z/zlib/zlib_1.3.dfsg+really1.3.1.orig.tar.gz
             60dd315c07f616887caa029408308a018ace66e3d142726a97db164b3b8f69fb)
pin(zstd
    UPSTREAM ${github}/facebook/zstd/releases/download/v1.5.7/zstd-1.5.7.tar.gz
             eb33e51f49a15e023950cd7825ca74a4a2b43db8354825ac24fc1b7ee09e6fa3
    DEBIAN   libz/libzstd/libzstd_1.5.7+dfsg.orig.tar.xz
             0c092ef267edce57ba7f3f2645c861f72eaf5e76273c6c3632869423464b90a5)
