//! Real data sets, from `../shared/data/depth` beside the repository.

use std::path::Path;

use crfkit_formats::{DepthSet, Layout, ReadOptions, is_measured};

#[test]
fn real_sets_agree_with_numpy() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/depth");
    if !root.exists() {
        return eprintln!("skipped: there is no {}", root.display());
    }
    // The last two columns describe the first depth map: its measured pixels and their mean in metres.
    for (folder, scale, layout, pairs, measured, mean) in [
        ("nyu/test", Some(1000.0), Layout::SameName, 461, 76_800, 2.88031),
        ("nyu_full/exact", None, Layout::SameName, 1, 307_200, 2.63891),
        ("nyu_raw", Some(1000.0), Layout::NyuRaw, 3, 225_121, 3.57824),
        ("kitti", Some(256.0), Layout::Folders, 2, 90_839, 17.89839),
        ("tum", Some(5000.0), Layout::DepthSuffix, 2, 204_859, 1.79023),
        ("make3d", None, Layout::Make3d, 7, 16_775, 26.78761),
        ("middlebury2014", None, Layout::Middlebury, 7, 354_918, 2.29159),
    ] {
        let set = DepthSet::open(root.join(folder)).unwrap();
        assert_eq!((set.layout(), set.len()), (layout, pairs), "{folder}");
        let options = ReadOptions { scale, ..ReadOptions::default() };
        let depth = set.read(0, &options).unwrap().depth;
        let values: Vec<f64> = depth.into_iter().filter(|&value| is_measured(value)).map(f64::from).collect();
        assert_eq!(values.len(), measured, "{folder}");
        assert!((values.iter().sum::<f64>() / measured as f64 - mean).abs() < 1e-4, "{folder}");
        for index in 1..set.len() {
            set.read(index, &options).unwrap();
        }
    }
}
